"""Files as people hold them give the clean file's answer, or a message that names the cause."""

import csv
import gzip
import io
import json
import zipfile
from datetime import datetime

import pyarrow as pa
import pyarrow.parquet
import pytest
import xlsxwriter
from feeds import assert_same_rows, read_jsonl, write_job
from hypothesis import given
from hypothesis import strategies as st

import blotter
from blotter.formats import scanning

FIELDS = {"id": "integer", "place": "text", "at": "timestamp", "price": "double"}
ROWS = [
    {"id": 1, "place": 'Café, "Nord"', "at": datetime(2024, 1, 13, 18, 5), "price": 1.25},
    {"id": 2, "place": "two\nlines\\", "at": datetime(2024, 1, 2, 6, 0), "price": 1300.5},
    {"id": 3, "place": None, "at": datetime(2024, 2, 1, 0, 0), "price": None},
]
HEADER = "id,place,at,price\n"
BODY = '1,"Café, ""Nord""",2024-01-13 18:05,1.25\n2,"two\nlines\\",2024-01-02 06:00,1300.5\n3,,2024-02-01 00:00,\n'
CLEAN = HEADER + BODY
OBJECTS = json.loads(json.dumps(ROWS, default=str))


def respelled(delimiter=",", end="\n", header=FIELDS, **spell):
    text = io.StringIO()
    rows = ([row.get(name) and spell.get(name, str)(row[name]) for name in header] for row in ROWS)
    csv.writer(text, delimiter=delimiter, lineterminator="\r\n").writerows([header, *rows])
    return text.getvalue().replace("\r\n", end)


def zipped(**members):
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, text in members.items():
            archive.writestr(f"{name}.csv", text)
    return content.getvalue()


def workbook():
    content = io.BytesIO()
    with xlsxwriter.Workbook(content, {"default_date_format": "d/m/yy h:mm"}) as book:
        book.add_worksheet("Notes").write(0, 0, "Exported on Monday")
        sheet = book.add_worksheet("Data")
        sheet.write(0, 0, "Sales report")
        for number, row in enumerate([FIELDS, *(row.values() for row in ROWS)], 2):
            sheet.write_row(number, 1, list(row))
    return content.getvalue()


def parquet():
    content = io.BytesIO()
    pyarrow.parquet.write_table(pa.Table.from_pylist(ROWS), content)
    return content.getvalue()


SAVED = {
    "clean": CLEAN,
    "tabs": respelled("\t"),
    "pipes": respelled("|"),
    "semicolons and decimal commas": respelled(";", price=lambda price: str(price).replace(".", ",")),
    "thousands": respelled(price="{:,}".format),
    "crlf": respelled(end="\r\n"),
    "bare cr": respelled(end="\r"),
    "doubled cr": respelled(end="\r\r\n"),
    "no last line end": CLEAN.rstrip(),
    "byte order mark": "\ufeff" + CLEAN,
    "windows-1252": CLEAN.encode("cp1252"),
    "utf-16": CLEAN.encode("utf-16"),
    "header in capitals with spaces": " ID ,Place, AT,PRICE \n" + BODY,
    "other order, more columns": respelled(header=["price", "extra", "at", "id", "place"]),
    "title": "Sales report,,,\nsep=,\n\n" + CLEAN,
    "empty rows": HEADER + "\n,,,\n  \n" + BODY + "\n\n",
    "pasted together": CLEAN.replace("3,,", "\ufeff" + HEADER + "3,,"),
    "delimiter after each row": HEADER + respelled(end=",\n").partition("\n")[2],
    "no header": BODY,
    "month first": respelled(at="{:%m/%d/%Y %I:%M %p}".format),
    "day first": respelled(at="{:%d/%m/%y %H:%M}".format),
    "gzip": gzip.compress(CLEAN.encode()),
    "zip": zipped(readme="About these files", data=CLEAN),
    "xlsx": workbook(),
    "parquet": parquet(),
    "json array": json.dumps(OBJECTS),
    "indented json": json.dumps(OBJECTS, indent=2),
    "json lines": "\n".join(map(json.dumps, OBJECTS)),
    "json values": "\n".join(json.dumps(each, indent=2) for each in OBJECTS),
    "json keys in capitals": json.dumps(
        [{key.upper(): value for key, value in each.items()} for each in OBJECTS]
    ),
    "wrapped json": json.dumps({"success": True, "result": {"records": OBJECTS, "total": 3}}),
    "geojson": json.dumps(
        {
            "type": "FeatureCollection",
            "features": [{"geometry": None, "properties": each} for each in OBJECTS],
        }
    ),
}


@pytest.fixture
def read(tmp_path):
    job = write_job(tmp_path, FIELDS, {"rows": "SELECT * FROM events ORDER BY id"}, 'format = "delimited"')

    def run(*contents, **options):
        paths = [tmp_path / f"input{number}.dat" for number in range(len(contents))]
        for path, content in zip(paths, contents, strict=True):
            path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return blotter.run(job, paths, rejects=tmp_path / "rejects.jsonl", **options)

    run.rejects = lambda: [(each["line"], each["reason"]) for each in read_jsonl(tmp_path / "rejects.jsonl")]
    return run


def numbered(count, first=0):
    return "".join(f'{number},"a, b",2024-01-01,1\n' for number in range(first, first + count))


@pytest.mark.parametrize("block_bytes", [7, scanning.BLOCK_BYTES])
@pytest.mark.parametrize("saved", SAVED)
def test_a_saved_variant_reads_as_the_clean_file(read, monkeypatch, saved, block_bytes):
    if block_bytes == 7 and saved in ("month first", "day first"):
        block_bytes = 60  # the first block must show the order
    monkeypatch.setattr(scanning, "BLOCK_BYTES", block_bytes)
    result = read(SAVED[saved])
    assert result.table.to_pylist() == ROWS
    assert result.ledger.rejected == 0


def test_all_variants_together_are_matched_by_name_per_file(read, engine):
    # These hold the clean file's own bytes, and so are that file again.
    differing = [SAVED[name] for name in SAVED if name not in ("no last line end", "gzip", "zip")]
    assert_same_rows(read(*SAVED.values(), **engine).table.to_pylist(), ROWS * len(differing))


def test_bad_records_are_rejected_with_their_line_and_the_rest_are_read(read, engine):
    bad = '4,"stray,2024-01-01,1\n5,short\n1.5,x,2024-01-01,1\n6,x,2024-01-01,1,9\n'
    result = read(CLEAN + bad + numbered(1000) + '7,5" blade,2024-01-01,1\n8,x,2024-01-01,"1', **engine)
    assert (result.ledger.read, result.ledger.used) == (1009, 1004)
    assert read.rejects() == [
        (6, "a quote is not closed, or a line ends outside quotes"),
        (7, "fewer than 4 fields"),
        (8, "id is not an integer"),
        (9, "more than 4 fields"),
        (1011, "a quote is not closed, or a line ends outside quotes"),
    ]


def test_a_json_array_gives_the_line_of_each_bad_element(read):
    result = read('[\n{"id": 1},\n42,\n{"id": true},\n{"id": "7"},\n{"id": 2, "pla')
    assert result.table["id"].to_pylist() == [1, 7]
    assert read.rejects() == [
        (3, "JSON, but not an object"),
        (4, "id is not an integer"),
        (6, "not valid JSON"),
    ]


def test_windows_bytes_first_seen_deep_in_a_file_are_read(read, monkeypatch):
    monkeypatch.setattr(scanning, "BLOCK_BYTES", 50_000)
    result = read((HEADER + numbered(20_000) + "20000,Peña,2024-01-01,1\n").encode("cp1252"))
    assert result.table["place"][-1].as_py() == "Peña"


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("id,place,when,price\n1,a,2024-01-01,1\n", "has no column at. It has: id, place, when, price"),
        ("id,place,at,price,ID\n1,a,2024-01-01,1,2\n", "two columns called id"),
        (HEADER + "1,a,01/02/2024,1\n", "line 2: at could be read two ways; set date_order"),
        ("id;place;at;price\n1;a;2024-01-01;1,234\n", "line 2: price could be read two ways; set decimal"),
        (CLEAN + "place,id,at,price\nx,4,2024-01-01,1\n", "the header at line 6"),
        (HEADER, "No record .* is usable"),
        ("", "No record .* is usable"),
        (HEADER + numbered(100) + "x,a,2024-01-01,1\n" * 11, "11 of 111.*id is not an integer.*line 102"),
        ('[{"id": 1}, {"id": 2, "place": "a}, {"id": 3}, {"id": 4}]', "runs into the next"),
        (gzip.compress(CLEAN.encode())[:-12], "damaged or cut off"),
        (workbook()[:-50], "damaged or cut off"),
        (parquet()[:-50], "damaged or cut off"),
    ],
    ids=lambda value: value[:30] if isinstance(value, str) else "bytes",
)
def test_a_file_that_cannot_be_trusted_stops_the_run(read, content, message):
    with pytest.raises(blotter.DataError, match=message):
        read(content)


def test_max_rejects_moves_the_limit(read):
    content = HEADER + numbered(100) + "x,a,2024-01-01,1\n" * 11
    assert read(content, max_rejects="20%").ledger.rejected == 11
    with pytest.raises(blotter.DataError, match="Too many"):
        read(HEADER + numbered(100) + "x,a,2024-01-01,1\n", max_rejects=0)


def test_folders_globs_and_frames_are_inputs(tmp_path):
    job = write_job(tmp_path, FIELDS, {"rows": "SELECT count(*) FROM events"})
    (tmp_path / "data").mkdir()
    for name in ("a.csv", "b.csv", ".hidden.csv", "picture.png"):
        (tmp_path / "data" / name).write_text(f"{name}\n{CLEAN}")
    inputs = [tmp_path / "data", str(tmp_path / "data/a*"), pa.Table.from_pylist(ROWS)]
    assert blotter.run(job, inputs).table[0][0].as_py() == 3 * len(ROWS)  # a.csv counts once


CELLS = st.text('a ,"\n\r\\é{}[]', min_size=1, max_size=6).map("x".__add__)


@given(
    st.lists(st.tuples(CELLS, CELLS), min_size=1, max_size=8),
    st.integers(1, 40),
    st.sampled_from(["csv", "json"]),
)
def test_any_text_survives_any_block_size(tmp_path_factory, rows, block_bytes, kind):
    folder = tmp_path_factory.mktemp("blocks")
    objects = [{"first": first, "second": second} for first, second in rows]
    with (folder / "input").open("w", newline="", encoding="utf-8") as file:
        if kind == "csv":
            csv.writer(file).writerows([("first", "second"), *rows])
        else:
            json.dump(objects, file)
    job = write_job(folder, {"first": "text", "second": "text"}, {"rows": "FROM events"})
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(scanning, "BLOCK_BYTES", block_bytes)
        assert blotter.run(job, folder / "input").table.to_pylist() == objects
