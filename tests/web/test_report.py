"""The report that is mailed."""

import csv
import re

import pytest
from dashboards import VIEWS, get, serving
from playwright.sync_api import expect
from support import blotter as command

import blotter
from blotter.crime.demo import synthetic_layout
from blotter.sinks.files import write_file


def test_a_report_is_one_file_that_shows_downloads_and_prints(page, records, tmp_path):
    write_file(records, tmp_path / "crime.csv")
    command("report", tmp_path / "crime.csv", "--from", "2023", "-o", path := tmp_path / "monday.html")
    page.goto(path.as_uri())
    for view in VIEWS:
        expect(page.locator(f"section#{view}.{view}")).to_be_visible()
    expect(page.locator("#scope")).to_contain_text("from 2023-01-01")
    expect(page.locator(".masthead")).to_have_css("background-color", "rgb(20, 38, 63)")
    assert page.requested == [path.as_uri()]
    assert all(
        link.startswith(("#", "data:")) for link in re.findall(r'(?:href|src)="(.*?)"', path.read_text())
    )

    with page.expect_download() as download:
        page.get_by_role("link", name="hotspots as CSV").click()
    counts = [int(row["count"]) for row in csv.DictReader(download.value.path().read_text().splitlines())]
    assert min(counts) >= 5 and len(counts) == page.locator(".cells path").count()
    assert 3 <= len(re.findall(rb"/Type /Page\b", page.pdf())) <= 6


def test_a_report_holds_the_dashboards_numbers_and_no_record(city, records, tmp_path):
    result = blotter.report(records, city=synthetic_layout(), output=(path := tmp_path / "r.html"))
    assert result["headline"].to_pylist() == get(city + "headline.json").json()["tables"]["headline"]
    assert not re.search(r"S1000\d+|SAMPLE ST|<script", path.read_text())


def test_a_report_must_be_a_web_page(records, tmp_path):
    with pytest.raises(blotter.UsageError, match=r"ends in \.html"):
        blotter.report(records, output=tmp_path / "report.pdf")


@pytest.mark.parametrize(
    ("export", "boundaries", "name"),
    [
        ("boston/crime-2023.csv", "boston/districts.geojson", "E18"),
        ("sf/incidents-2018-12.csv", "sf/districts.geojson", "Taraval"),
        ("seattle/robberies.csv", None, "SW"),
    ],
)
def test_real_exports_are_mapped_with_their_districts(shared, tmp_path, export, boundaries, name):
    data, path = shared / "data", tmp_path / "r.html"
    blotter.report(data / export, boundaries=boundaries and data / boundaries, output=path)
    assert name in re.findall(r'class="place".*?>(.*?)<', path.read_text())


@pytest.mark.parametrize("export", ["uk/2021-08-city-of-london-street.csv", "sf/incidents-api.json"])
def test_thin_exports_explain_what_they_cannot_show(shared, export):
    with serving(shared / "data" / export) as url:
        page = get(url).text
    assert "Nothing to show" in page and "could not be computed" not in page
