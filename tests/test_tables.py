"""Rows go where and how their file's name says, and replace nothing that is not a table."""

import csv
import gzip
import io
import json
import math
import os
import pty
import subprocess
from pathlib import Path

import click
import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from gpucurve.batch.rows import Formatter
from gpucurve.commands.shared.tables import open_table
from gpucurve.files.naming import Naming
from gpucurve.files.targets import refusals
from tests.commands import ENVIRONMENT, finish, gpucurve, save, start
from tests.opening import find_volumes

pytestmark = pytest.mark.usefixtures("here")


@pytest.mark.parametrize("name", ["/dev/stdout", "/dev/fd/1"])
def test_a_log_is_appended_to(name):
    Path("log.csv").write_text("earlier\n")
    with open("log.csv", "ab") as log:
        assert start("euler", save("a.png"), "-o", name, stdout=log).wait(60) == 0
    assert Path("log.csv").read_text().splitlines()[::2] == ["earlier", "a.png,7,5,light,8,0,"]


@pytest.mark.parametrize(
    ("name", "data", "cause"),
    [
        ("scan.nii.gz", gzip.compress(bytes(400)), "would hold text"),
        ("t.xlsx", None, "would hold text"),
        ("plot.svg", None, "would hold text"),
        ("scan.raw", bytes(400), "--overwrite"),
        ("kept.csv", b"a,b\n", "read-only"),
    ],
    ids=["scan", "spreadsheet", "picture", "binary", "read-only"],
)
def test_what_is_not_replaced(name, data, cause):
    if data:
        Path(name).write_bytes(data)
        os.chmod(name, 0o444 if cause == "read-only" else 0o644)
    result = gpucurve("euler", save("a.png"), "-o", name)
    assert (result.status, cause in result.err) == (2, True)
    assert (Path(name).read_bytes() if os.path.exists(name) else None) == data


def test_tsv_has_tabs():
    gpucurve("euler", save("a,\tb.png"), "-o", "t.tsv")
    with open("t.tsv", newline="") as file:
        (row,) = csv.DictReader(file, delimiter="\t")
    assert (row["file"], row["euler"]) == ("a,\tb.png", "0")


def test_a_disk_that_refuses_chmod():
    Path("rows.csv").write_text("old")
    refusing = "import os\ndef chmod(*_, **__): raise PermissionError(1, 'no')\nos.chmod = chmod"
    assert gpucurve("euler", save("a.png"), "-o", "rows.csv", before=refusing).status == 0
    assert Path("rows.csv").read_text().startswith("file,")


@pytest.mark.parametrize(
    "arguments",
    [["euler", "--format", "csv"], ["euler", "--format", "tsv"], ["generate", "--count", "1"]],
)
def test_escape_codes_in_names_do_not_reach_a_terminal(arguments):
    save("\x1b[31min/a.png")
    ours, theirs = pty.openpty()
    process = start(*arguments, "\x1b[31min", stdout=theirs, stderr=theirs)
    assert process.wait(60) == 0
    text = os.read(ours, 2**16)
    assert b"\\x1b[31min" in text
    assert b"\x1b[31m" not in text


@pytest.mark.parametrize("closed", [0, 1, 2])
def test_a_closed_standard_stream(closed):
    result = finish(
        start("euler", save("a.png"), preexec_fn=lambda: os.close(closed), stdin=subprocess.DEVNULL)
    )
    if closed == 1:
        assert (result.status, "Bad file descriptor" in result.err) == (1, True)
    else:
        assert (result.status, result.column("euler")) == (0, ["0"])


@pytest.mark.parametrize("arguments", ["objects a.png", "compare a.png a.png -o t --summary -"])
def test_unbuffered_rows_are_not_cut_short_in_silence(arguments):
    save("a.png")
    limit = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (10**6 + 130, -1))"
    with open("rows.csv", "wb") as rows:
        rows.seek(10**6)
        unbuffered = ENVIRONMENT | {"PYTHONUNBUFFERED": "1"}
        process = start(*arguments.split(), before=limit, stdout=rows, env=unbuffered)
    assert (b"File too large" in process.stderr.read(), process.wait(120)) == (True, 1)


@pytest.mark.parametrize(
    ("files", "read"),
    [
        ({"a.nhdr": "NRRD0004\ndata file: sub/a.raw\n"}, "sub/a.raw"),
        ({"a.mhd": "ElementDataFile = a.bin\n"}, "a.bin"),
        ({"a.hdr": ""}, "a.img"),
        ({"a.zarr/zarr.json": "{}"}, "a.zarr/c/0/0"),
        ({"scan/1.dcm": ""}, "scan/2.dcm"),
        ({"v/1.png": ""}, "v/2.png"),
    ],
)
def test_every_file_that_is_read_is_an_input(files, read):
    for name, text in (files | {read: "voxels"}).items():
        Path("in", name).parent.mkdir(parents=True, exist_ok=True)
        Path("in", name).write_text(text)
    groups = find_volumes([f"in/{Path(next(iter(files))).parts[0]}"])
    with (
        pytest.raises(click.UsageError, match="is an input"),
        open_table(f"in/{read}", groups, True),
    ):
        pass
    with open_table("in/rows.csv", groups, True) as file:
        file.write(b"file")


@pytest.mark.parametrize("previews", [(), ("scan/front.png", "scan/side.png")])
def test_a_dicom_series_and_a_file_cannot_share_an_output(previews):
    os.makedirs("in/scan")
    for name in ("scan/1.dcm", "scan/2.dcm", "scan.nrrd", *previews):
        Path("in", name).touch()
    refused = refusals(find_volumes(["in"]), ["out/"], Naming(True, True).outputs, {})
    assert sorted(refused) == ["in/scan", "in/scan.nrrd"]


NUMBERS = st.integers() | st.floats() | st.floats(1e-6, 1e-3) | st.floats().map(np.float64)
TEXT = st.text('a1 ,"\t\r\n%é').map("n{}".format)
COLUMNS = [st.integers(-9, 999), NUMBERS, NUMBERS | st.none(), st.booleans() | st.none(), TEXT]


@settings(deadline=None, max_examples=60, suppress_health_check=list(HealthCheck))
@given(st.lists(st.tuples(*COLUMNS, st.one_of(COLUMNS)), min_size=1, max_size=4))
def test_rows_are_as_pythons_own_writers_give_them(rows):
    names, expected = tuple("abcde%"), {"csv": "", "tsv": "", "jsonl": ""}
    for row in rows:
        for name, dialect in (("csv", csv.excel), ("tsv", csv.excel_tab)):
            cells = [str(each).lower() if isinstance(each, bool) else each for each in row]
            csv.writer(line := io.StringIO(), dialect).writerow(cells)
            expected[name] += line.getvalue()[:-2] + "\n"
        finite = [None if isinstance(x, float) and not math.isfinite(x) else x for x in row]
        expected["jsonl"] += json.dumps(dict(zip(names, finite, strict=True))) + "\n"
    assert {name: Formatter(name, names).lines(rows).decode() for name in expected} == expected


def test_text_is_no_formula_and_numbers_stay_numbers():
    rows = [("=1+1", -1), ("+a", "-b"), ("@c", -0.5), ("a=b", None)]
    text = Formatter("csv", ("error", "label")).lines(rows).decode()
    assert text.split() == ["'=1+1,-1", "'+a,'-b", "'@c,-0.5", "a=b,"]


def test_a_table_has_room_for_columns_that_no_list_names():
    formatter = Formatter("table", ("pq", "hd_max", "volume_filled", "error"))
    lines = formatter.heading() + formatter.lines([(0.5, 1234.5, 123456789.0, "cause")])
    heading, row = lines.decode().splitlines()
    assert heading.index("error") == row.index("cause")
