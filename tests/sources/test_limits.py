"""Input past the stated limits is refused without taking the machine's memory."""

import gzip
import os
import subprocess
import sys
import zipfile

import numpy as np
import pyarrow as pa
import pytest
import xlsxwriter
from support import COMMAND

from blotter import limits
from blotter.formats.parser import Parser, RecordMapping
from blotter.jobs.source import Field, SourceSpec
from blotter.values.batch import Records

HEADER = b"INCIDENT_NUMBER,OFFENSE_CODE,OCCURRED_ON_DATE,DISTRICT\n"


def endless_line(path):
    with path.open("wb") as file:
        file.write(HEADER + b"1,2,2024-01-01,A1\n" * 500)
        file.truncate(8 << 30)  # sparse


def gzip_bomb(path):
    path.write_bytes(gzip.compress(HEADER) + gzip.compress(b"\n" * (1 << 24)) * 512)


def zip_bomb(path):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive, archive.open("a.csv", "w") as member:
        for _ in range(17):
            member.write(b"0" * (1 << 24))


def far_flung_sheet(path):
    with xlsxwriter.Workbook(path) as book:
        sheet = book.add_worksheet()
        sheet.write(0, 0, "near")
        sheet.write(1_000_000, 16_000, "far")


@pytest.mark.skipif(sys.platform != "linux", reason="reads the peak memory as Linux reports it")
@pytest.mark.parametrize(
    ("make", "message"),
    [
        (endless_line, "line 502 is longer than the limit of 16 MiB"),
        (gzip_bomb, "expands to more than 200 times"),
        (zip_bomb, "expands to more than 200 times"),
        (far_flung_sheet, "more than 40,000,000 cells"),
    ],
)
def test_an_absurd_file_is_refused_in_little_memory(tmp_path, make, message):
    make(tmp_path / "input.xlsx")
    with subprocess.Popen(
        [*COMMAND, "districts", tmp_path / "input.xlsx"], stderr=subprocess.PIPE, text=True
    ) as process:
        error = process.stderr.read()
        _, status, usage = os.wait4(process.pid, 0)
    assert (os.waitstatus_to_exitcode(status), message in error) == (1, True), error
    assert usage.ru_maxrss < 2 << 20  # kibibytes


def test_a_message_past_the_limits_is_rejected_alone():
    def nested(depth):
        return b'{"id": 1, "deep": ' + b"[" * (depth - 1) + b"]" * (depth - 1) + b"}"

    brackets_in_text = b'{"id": 2, "note": "' + b"[" * 1000 + b'"}'
    huge = b'{"id": 3, "note": "' + b"x" * limits.RECORD_BYTES + b'"}'
    messages = [
        nested(limits.JSON_DEPTH),
        nested(limits.JSON_DEPTH + 1),
        nested(400_000),
        brackets_in_text,
        huge,
    ]
    parsed = Parser(RecordMapping(SourceSpec({"id": Field("integer")})), "test").parse(
        Records(pa.array(messages), np.arange(5))
    )
    assert parsed.events["id"].to_pylist() == [1, 2]
    assert parsed.ledger.reasons == {"JSON nested more than 256 deep": 2, "longer than 16 MiB": 1}
