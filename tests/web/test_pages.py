"""A city's dashboard in real Chromium."""

import json
import re
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pyarrow as pa
import pyarrow.compute as pc
from dashboards import MARKUP, VIEWS, offense, serving
from playwright.sync_api import expect

import blotter
from blotter.crime.demo import synthetic_layout
from blotter.sinks.files import write_file

TOTAL = "[data-figure=total] .big"
SQUARE = [[[-71.12, 42.29], [-71.06, 42.29], [-71.06, 42.33], [-71.12, 42.33], [-71.12, 42.29]]]


def counted(records, **filters):
    [[count]] = blotter.query("SELECT count(*) FROM offenses", records, **filters).table.to_pydict().values()
    return f"{count:,}"


def write_boundaries(path, name):
    feature = {
        "properties": {"n": 1, "district": name},
        "geometry": {"type": "Polygon", "coordinates": SQUARE},
    }
    path.write_text(json.dumps({"type": "FeatureCollection", "features": [feature]}))
    return path


def test_each_view_is_on_the_overview_and_has_its_own_page(page, city, records):
    page.goto(city)
    expect(page.locator("h1")).to_have_text("Synthetic City")
    expect(page.locator(TOTAL)).to_have_text(counted(records))
    expect(page.locator("blockquote")).to_have_text(
        blotter.trend(records, city=synthetic_layout()).facts["sentence"]
    )
    expect(page.locator("#trend rect.column")).to_have_count(36)
    expect(page.locator("#alerts li").first).to_contain_text("AUTO THEFT")
    expect(page.locator("#clock .heat tbody td")).to_have_count(168)
    assert page.locator("#hotspots path.hot").count() > 0
    for view in VIEWS:
        page.goto(city + view)
        expect(page.locator(f"section#{view}.{view}")).to_be_visible()
        expect(page.locator("section")).to_have_count(3)


def test_filters_change_the_numbers_and_live_in_the_address(page, city, records):
    page.goto(city)
    page.get_by_label("District", exact=False).first.select_option("Elm")
    expect(page.locator(TOTAL)).to_have_text(counted(records, district="Elm"))
    page.locator("[name=type]").select_option("DRUGS")
    page.locator("[name=from]").fill("2024-01-01")
    narrow = counted(records, district="Elm", type="DRUGS", from_="2024-01-01")
    expect(page.locator(TOTAL)).to_have_text(narrow)
    expect(page.locator("#districts tbody tr")).to_have_count(1)
    assert page.url == city + "?from=2024-01-01&district=Elm&type=DRUGS"

    page.get_by_role("link", name="Districts", exact=True).click()
    expect(page.locator("#districts tbody td").first).to_have_text(narrow)
    expect(page.locator("[name=type]")).to_have_value("DRUGS")
    page.get_by_role("link", name="Clear").click()
    expect(page.locator("#districts tbody tr")).to_have_count(12)


def test_going_back_undoes_a_filter(page, city, records):
    page.goto(city)
    page.locator("[name=district]").select_option("Oak")
    expect(page.locator("#scope")).to_contain_text("district Oak")
    page.go_back()
    expect(page.locator(TOTAL)).to_have_text(counted(records))
    expect(page.locator("[name=district]")).to_have_value("")


def test_the_keyboard_alone_filters_and_opens_a_table(page, city):
    def tab_to(selector):
        for _ in range(40):
            page.keyboard.press("Tab")
            if page.locator(f"{selector}:focus").count():
                return
        raise AssertionError(f"Tab never reached {selector}")

    page.goto(city + "trend")
    tab_to("[name=district]")
    page.keyboard.press("ArrowDown")
    expect(page.locator("#scope")).to_contain_text("district Alder")
    expect(page.locator("[name=district]")).to_be_focused()
    expect(page.locator("[aria-busy]")).to_have_count(0)
    tab_to("summary")
    page.keyboard.press("Enter")
    expect(page.get_by_role("cell", name="2022-09-01")).to_be_visible()


def test_filters_work_without_javascript(browser, city, records):
    with browser.new_context(java_script_enabled=False) as context:
        page = context.new_page()
        page.goto(city)
        page.locator("[name=district]").select_option("Fir")
        page.get_by_role("button", name="Apply").click()
        expect(page.locator(TOTAL)).to_have_text(counted(records, district="Fir"))


def test_a_phone_does_not_scroll_sideways(page, city):
    page.set_viewport_size({"width": 360, "height": 740})
    page.goto(city)
    assert page.evaluate("document.documentElement.scrollWidth") == 360


def test_filters_that_leave_nothing_say_so_and_can_be_put_right(page, city):
    page.goto(city + "?from=2031")
    expect(page.locator(TOTAL)).to_have_text("0")
    expect(page.locator(".unavailable .empty:not(.fault)")).to_have_count(5)
    page.goto(city + "?district=Elmm")
    expect(page.locator("#headline")).to_contain_text("Did you mean Elm?")
    page.locator("[name=district]").select_option("Elm")
    expect(page.locator(TOTAL)).to_be_visible()


def test_markup_in_records_names_and_boundaries_shows_as_text(page, records, tmp_path):
    for column, value in (("DISTRICT", "Dogwood"), ("OFFENSE_DESCRIPTION", "AUTO THEFT")):
        marked = pc.replace_substring(records[column].cast(pa.string()), value, MARKUP)
        records = records.set_column(records.column_names.index(column), column, marked)
    path = tmp_path / "<b>x.parquet"
    write_file(records, path)
    with serving(path, boundaries=write_boundaries(tmp_path / "b.geojson", MARKUP)) as url:
        page.goto(url)
        for panel in ("alerts", "compstat", "hotspots", "districts"):
            expect(page.locator(f"#{panel}")).to_contain_text(MARKUP)
        expect(page.locator("#scope")).to_contain_text("<b>x.parquet")
        page.locator("[name=district]").select_option(MARKUP)
        expect(page.locator("blockquote")).to_contain_text(MARKUP)
        assert page.locator("body img, body script, body b").count() == 0
        page.close()


def test_outlines_are_named_as_the_city_spells_them_and_tiles_come_only_when_asked(page, records, tmp_path):
    asked = []

    class Tiles(BaseHTTPRequestHandler):
        def do_GET(self):
            asked.append(self.path)
            self.send_response(200)
            self.send_header("Content-Type", "image/svg+xml")
            self.end_headers()
            self.wfile.write(b'<svg xmlns="http://www.w3.org/2000/svg"/>')

    with ThreadingHTTPServer(("127.0.0.1", 0), Tiles) as tiles:
        threading.Thread(target=tiles.serve_forever, daemon=True).start()
        address = f"http://127.0.0.1:{tiles.server_port}/{{z}}/{{x}}/{{y}}"
        with serving(
            records, tiles=address, boundaries=write_boundaries(tmp_path / "b.geojson", "ELM")
        ) as url:
            page.goto(url + "hotspots", wait_until="networkidle")
            expect(page.locator(".outline")).to_have_count(1)
            expect(page.locator(".place")).to_have_text("Elm")
        tiles.shutdown()
    assert all(re.fullmatch(r"/\d+/\d+/\d+", path) for path in asked)
    assert "/13/2478/3031" in asked  # the tile of 42.31 N, 71.09 W


def test_less_than_a_month_is_charted_by_day(page):
    with serving(pa.Table.from_pylist([offense(number) for number in range(280)]), city="boston") as url:
        page.goto(url + "trend?to=2024-03-20")
        expect(page.locator("#trend rect.column")).to_have_count(20)
        expect(page.locator("#trend rect.column").first).to_have_text("Friday 2024-03-01: 10")
