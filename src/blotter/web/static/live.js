// The server draws everything. This only asks it for the panels that have changed, and swaps them in.
"use strict";

const FOCUSABLE = "a, summary, input, select, button, [tabindex]";
const RETRY_MS = 1000;
const PATIENCE_MS = 8000;
const trouble = document.getElementById("trouble");
const announcer = document.getElementById("announcer");
const title = document.title;
let timer;
let turn = 0;

const all = (selector, within = document) => [...within.querySelectorAll(selector)];

// What the reader has opened, scrolled or focused stays as it was.
function swap(old, html) {
  const focused = all(FOCUSABLE, old).indexOf(document.activeElement);
  if (old.id === "filters" && focused >= 0) return;
  const opened = all("details", old).map((each) => each.open);
  const scrolled = all(".scroll", old).map((each) => [each.scrollLeft, each.scrollTop]);
  const id = old.id;
  old.outerHTML = html;
  const fresh = document.getElementById(id);
  all("details", fresh).forEach((each, index) => (each.open = opened[index] ?? false));
  all(".scroll", fresh).forEach((each, index) => each.scrollTo(...(scrolled[index] ?? [0, 0])));
  all(FOCUSABLE, fresh)[focused]?.focus({ preventScroll: true });
}

function report(problem) {
  if (trouble.textContent !== problem) trouble.textContent = problem;
  trouble.hidden = !problem;
  const state = problem ? "Not updating" : (document.querySelector("[data-state]")?.dataset.state ?? "");
  if (announcer.textContent !== state) announcer.textContent = state;
  const flagged = state && state !== "Live" ? `${state} · ${title}` : title;
  if (document.title !== flagged) document.title = flagged;
}

async function ask() {
  const query = new URLSearchParams(location.search);
  query.set("page", document.body.dataset.page);
  query.set("has", all("[data-stamp]").map((each) => each.dataset.stamp).join("."));
  try {
    const response = await fetch(`/updates?${query}`, { signal: AbortSignal.timeout(PATIENCE_MS) });
    if (response.status === 401) return { error: "The token has changed. Reload this page to give the new one." };
    return await response.json();
  } catch {
    const error = "The dashboard’s server is not answering, so these numbers may be out of date. Trying again…";
    return { error, again: RETRY_MS };
  }
}

async function update() {
  clearTimeout(timer);
  const mine = ++turn;
  const { changed = {}, pending = [], again, error = "" } = await ask();
  if (mine !== turn) return; // the filters changed meanwhile
  for (const section of all("section[data-stamp]")) {
    section.ariaBusy = pending.includes(section.id) ? "true" : null;
    if (section.id in changed) swap(section, changed[section.id]);
  }
  report(error);
  if (again && !document.hidden) timer = setTimeout(update, again);
}

function filter(form) {
  if (!form.checkValidity()) return;
  const query = String(new URLSearchParams([...new FormData(form)].filter(([, value]) => value)));
  if (query === location.search.slice(1)) return;
  history.pushState(null, "", query ? `?${query}` : location.pathname);
  for (const link of all("[data-filtered]")) link.href = new URL(link.href).pathname + location.search;
  shown = location.search;
  for (const section of all("section[data-stamp]")) section.ariaBusy = "true";
  update();
}

let shown = location.search;
document.addEventListener("submit", (event) => {
  event.preventDefault();
  filter(event.target);
});
document.addEventListener("change", ({ target }) => {
  // While a year is typed, it passes through 0002, 0020 and 0202.
  if (!(target.type === "date" && target.value.startsWith("0"))) filter(target.form);
});
document.addEventListener("visibilitychange", () => document.hidden || update());
addEventListener("popstate", () => location.search === shown || location.reload());
update();
