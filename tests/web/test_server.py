"""The server's downloads and access checks, without a browser."""

import csv
import io
import json
import socket

import httpx
import pyarrow as pa
import pytest
from dashboards import VIEWS, get, offense, serving
from support import blotter as command

import blotter
from blotter.web.server.guard import Access

TOKEN = "a long enough secret"
SMALL = pa.Table.from_pylist([offense(number) for number in range(30)])


def test_every_view_has_json_and_csv_with_the_same_rows(city):
    overview = get(city + "index.json?district=Elm").json()
    assert list(overview) == VIEWS
    for view in VIEWS:
        document = get(f"{city}{view}.json?district=Elm").json()
        assert document == overview[view] and "Synthetic City" in document["notes"][0]
        for name, rows in document["tables"].items():
            sheet = list(csv.DictReader(io.StringIO(get(f"{city}{view}.csv?district=Elm&table={name}").text)))
            assert list(map(list, sheet)) == list(map(list, rows))


def test_a_views_json_gives_what_the_command_gives(city, records):
    found = get(city + "compstat.json?type=drugs&type=FRAUD").json()["tables"]["compstat"]
    expected = blotter.compstat(records, type=["DRUGS", "FRAUD"]).table.to_pylist()
    assert found == json.loads(json.dumps(expected, default=str))


def test_no_small_cell_and_no_single_offense_is_placed(city):
    cells = get(city + "hotspots.json").json()["tables"]["hotspots"]
    assert min(cell["count"] for cell in cells) == 5
    assert not {"nearby", "z"} & cells[0].keys()
    assert "lat" not in get(city + "districts.json").json()["tables"]["districts"][0]


def test_sexual_offenses_count_but_cannot_be_mapped_by_a_filter():
    rows = [offense(number, OFFENSE_DESCRIPTION="RAPE", Lat=42.3456) for number in range(30)]
    rows += [offense(number, Lat=42.2 + number / 1e4) for number in range(30, 60)]
    with serving(pa.Table.from_pylist(rows), city="boston") as url:
        views = get(url + "index.json?type=RAPE").json()
    assert views["headline"]["facts"]["total"] == 30
    assert "stay off maps" in views["hotspots"]["error"]
    assert "42.3456" not in json.dumps(views)


def test_a_formula_stays_text_in_a_csv():
    with serving(pa.Table.from_pylist([offense(1, DISTRICT="=1+1")]), city="boston") as url:
        assert get(url + "districts.csv").text.splitlines()[1].startswith("'=1+1,")


@pytest.mark.parametrize(
    ("path", "status", "words"),
    [
        ("?from=March", 400, "write a date as"),
        ("trend.json?from=2025&to=2024", 400, "is after"),
        ("trend.csv?district=Elmm", 422, "Did you mean Elm?"),
        ("trend.csv?table=other", 404, "This view has: trend"),
        ("nothing", 404, "no such view"),
    ],
)
def test_a_wrong_address_says_what_is_wrong(city, path, status, words):
    response = get(city + path)
    assert response.status_code == status and words in response.text


def test_it_is_on_loopback_read_only_and_answers_only_to_its_own_names(city):
    assert city.startswith("http://127.0.0.1:")
    assert "default-src 'none'" in get(city).headers["content-security-policy"]
    assert get(city, headers={"Host": "localhost:1"}).status_code == 200
    for name in ("example.org", "localhost.example.org", "127.0.0.1.example.org", "192.0.2.1"):
        assert get(city + "index.json", headers={"Host": name}).status_code == 400
    for method in ("POST", "PUT", "DELETE"):
        assert httpx.request(method, city, trust_env=False).status_code == 405


def test_beyond_loopback_it_answers_to_addresses_and_to_the_names_allowed():
    access = Access("0.0.0.0", token=TOKEN, allow_host=["Stats.example.org"])
    assert all(map(access.answers_to, ["192.0.2.1:8000", "[2001:db8::1]", "stats.example.org:443"]))
    assert not any(map(access.answers_to, ["example.org", "", "stats.example.org/x"]))


def test_with_a_token_nothing_is_shown_without_it(caplog):
    caplog.set_level("DEBUG", "blotter")
    with serving(SMALL, city="boston", token=TOKEN) as url, httpx.Client(trust_env=False) as visitor:
        for path in ("", "index.json", "districts.csv", "updates", "?token=wrong", "?token=é"):
            response = visitor.get(url + path)
            assert response.status_code == 401 and "Elm" not in response.text
        assert get(url + "districts.csv", headers={"Authorization": f"Bearer {TOKEN}"}).status_code == 200
        page = visitor.get(
            url + "districts", params={"district": "Elm", "token": TOKEN}, follow_redirects=True
        )
        assert page.url == url + "districts?district=Elm" and "Elm" in page.text
        assert TOKEN not in page.text + str(visitor.cookies)
    assert not any(TOKEN in record.getMessage() for record in caplog.records)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"host": "0.0.0.0"}, "needs a token"),
        ({"allow_host": ["stats.example.org"]}, "needs a token"),
        ({"token": "short"}, "too easy to guess"),
        ({"port": 70000}, "is not a port"),
        ({"tiles": "tiles; script-src *"}, "--tiles needs an address"),
        ({"job": "ticks", "district": "Elm"}, "--district is for a city"),
        ({"boundaries": "missing.geojson"}, "Cannot read the boundaries"),
    ],
)
def test_wrong_options_are_refused_before_it_listens(options, words):
    with pytest.raises(blotter.UsageError, match=words):
        blotter.serve(SMALL, **options)


@pytest.mark.parametrize(
    ("content", "words"),
    [
        ("district,shape", "is not GeoJSON"),
        ("[1]", "is not GeoJSON"),
        ('{"features": [{"geometry": {"type": "Point", "coordinates": [1, 2]}}]}', "holds no polygon"),
        ('{"type": "Polygon", "coordinates": [[[770000, 1], [770001, 2], [770000, 3]]]}', "WGS 84"),
    ],
)
def test_unusable_boundaries_are_explained(tmp_path, content, words):
    (path := tmp_path / "b.geojson").write_text(content)
    with pytest.raises(blotter.UsageError, match=words):
        blotter.serve(SMALL, boundaries=path)


def test_a_port_in_use_is_named():
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        done = command("serve", "any.csv", "--port", port, check=False)
    assert done.returncode == 1 and f"Cannot listen on 127.0.0.1:{port}" in done.stderr


def test_a_job_over_a_file_shows_its_results(tmp_path):
    (path := tmp_path / "ticks.txt").write_text("A;20240301 100000;2.5;3\nA;20240301 100001;3.5;4\nbroken\n")
    with serving(path, job="ticks") as url:
        views, page = get(url + "index.json").json(), get(url).text
    assert [row["total_volume"] for row in views["results/by_source"]["tables"]["by_source"]] == [7]
    assert views["health"]["ledger"]["rejected"] == 1
    assert "2024-03-01 10:00:00" in page and "broken" not in page
