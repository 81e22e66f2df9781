"""Rows go where and how their file's name says, and replace nothing that is not a table."""

import csv
import gzip
import os
import pty
import subprocess
from pathlib import Path

import pytest

from tests.commands import finish, gpucurve, save, start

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
