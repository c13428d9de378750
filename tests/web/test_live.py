"""Dashboards over a real topic."""

import os
import re
import signal
import socket
import subprocess

import pytest
from dashboards import MARKUP, get, offense, serving
from feeds import send, wait_until, write_job
from playwright.sync_api import expect
from support import COMMAND

from blotter.web.panels import feed

TOTAL = "[data-figure=total] .big"


def test_a_count_rises_after_a_message_and_not_after_a_correction(page, topic):
    send(topic, [], partitions=1)
    with serving(topic, city="boston") as url:
        page.goto(url)
        expect(page.locator("#headline")).to_contain_text("No usable record has arrived yet")
        send(topic, [offense(number) for number in range(60)])
        expect(page.locator(TOTAL)).to_have_text("60")
        expect(page.locator("#status")).to_contain_text("Live")
        page.get_by_text("Table of hours").click()

        send(topic, [offense(60, DISTRICT="Oak")])
        expect(page.locator(TOTAL)).to_have_text("61")
        expect(page.locator("[name=district] option")).to_have_text(["All", "Elm", "Oak"])
        send(topic, [offense(0, DISTRICT="Oak")])
        expect(page.locator("#districts tbody tr td:nth-child(2)")).to_have_text(["59", "2"])
        expect(page.locator(TOTAL)).to_have_text("61")
        expect(page.locator("#clock details")).to_have_attribute("open", "")
        expect(page.get_by_text("Table of hours")).to_be_focused()
    expect(page.get_by_role("alert")).to_contain_text("server is not answering")
    page.close()
    page.errors[:] = [error for error in page.errors if "net::ERR_" not in error]


def test_a_jobs_results_show_beside_its_health_and_a_stall_is_obvious(page, topic, tmp_path, monkeypatch):
    monkeypatch.setattr(feed, "STALL_SECONDS", 2)
    results = {
        "by_shop": "SELECT shop, sum(amount) AS amount FROM events GROUP BY ALL ORDER BY ALL",
        "daily": "SELECT day, shop, count(*) AS sales FROM events GROUP BY ALL ORDER BY ALL",
        "middle": "SELECT median(amount) AS median FROM events",
        "large": "SELECT shop, amount FROM events WHERE amount > 5",
    }
    job = write_job(
        tmp_path, {"shop": "text", "day": "date", "amount": "integer"}, results, 'format = "json"'
    )
    sales = [{"shop": shop, "day": "2024-03-01", "amount": 4} for shop in ("north", MARKUP)]
    send(topic, [*sales, "private words that are not JSON"], partitions=2)
    with serving(topic, job=job) as url:
        page.goto(url)
        expect(page.locator("#results-by_shop .bars dt")).to_have_text([MARKUP, "north"])
        expect(page.locator("#results-large")).to_contain_text("No rows")
        send(topic, [{"shop": "north", "day": "2024-03-02", "amount": 10}], partitions=2)
        expect(page.locator("#results-by_shop .bars .n")).to_have_text(["4", "14"])
        expect(page.locator("#results-daily rect.column")).to_have_count(3)
        expect(page.locator("#results-middle .big")).to_have_text("4")
        expect(page.locator("#results-large tbody td")).to_have_text(["north", "10"])
        expect(page.locator("#health .bars dt")).to_have_text(["0", "1"])
        expect(page.get_by_role("region", name="Rejects by reason")).to_contain_text("JSON")
        assert "private words" not in page.content() + get(url + "index.json").text
        assert get(url + "results/by_shop.csv").text.endswith("north,14\n")

        expect(page.locator("#status")).to_contain_text("Stalled")
        expect(page).to_have_title(re.compile("^Stalled"))
        page.set_viewport_size({"width": 360, "height": 740})
        assert page.evaluate("document.documentElement.scrollWidth") == 360
        page.close()


def test_a_keyed_job_never_shows_a_replaced_record_and_resumes_from_its_store(topic, tmp_path):
    results = {"total": "SELECT sum(amount) AS amount FROM events"}
    job = write_job(tmp_path, {"id": "text", "amount": "integer"}, results, 'format = "json"\nkey = ["id"]')
    seen = set()

    def total(url):
        seen.add(amount := get(url + "results/total.json").json()["tables"]["total"][0]["amount"])
        return amount

    for amount in (5, 7):
        send(topic, [{"id": "a", "amount": amount}])
        with serving(topic, job=job, store=tmp_path / "store.duckdb") as url:
            wait_until(lambda: total(url) == amount)  # noqa: B023
    assert seen <= {None, 5, 7}


def test_the_live_demo_counts_up_and_leaves_nothing_running_after_ctrl_c(tmp_path):
    command = [*COMMAND, "demo", "--live", "--port", "0"]
    environment = os.environ | {"TMPDIR": str(tmp_path)}
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, env=environment) as demo:
        try:
            said = ""
            while "ready" not in said and demo.poll() is None:
                said += demo.stderr.readline()
            url, ports = re.search(r"http://\S+", said)[0], re.findall(r"127.0.0.1:(\d+)", said)
            wait_until(lambda: get(url + "status.json").json()["ledger"]["read"] > 60_002)
            assert "Synthetic City" in get(url + "headline.json").json()["facts"]["sentence"]
        finally:
            demo.send_signal(signal.SIGINT)
        assert demo.wait(60) == 0
    assert len(ports) == 2
    for port in ports:
        with pytest.raises(ConnectionRefusedError):
            socket.create_connection(("127.0.0.1", int(port)))
    assert not list(tmp_path.glob("blotter-*"))
