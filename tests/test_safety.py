"""Bad input, signals, full disks and second runs lose nothing."""

import json
import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from PIL import Image, PngImagePlugin

from gpucurve.files import atomic
from gpucurve.files.slice_folders import write_slices
from tests import oracles, png_writer
from tests.commands import (
    LARGE_JOB,
    RING,
    copies,
    files_under,
    finish,
    gpucurve,
    load,
    save,
    start,
    wait_until,
)

pytestmark = [
    pytest.mark.usefixtures("here"),
    pytest.mark.skipif(sys.platform != "linux", reason="uses /proc, and forked workers"),
]
FILLED = oracles.fill(RING, 8)
NOISE = oracles.noise((600, 600), [0.3])[0]


def on_opening(name, action):
    """Python that makes a worker do something just before it reads one file."""
    return f"""
import os, time
from gpucurve.sources.file_source import FileSource
original = FileSource.loads
def loads(source, entries, context):
    for entry in entries:
        if entry.path == {name!r}:
            {action}
    return original(source, entries, context)
FileSource.loads = loads
"""


def children(process):
    return [
        int(pid)
        for each in Path(f"/proc/{process.pid}/task").glob("*/children")
        for pid in each.read_text().split()
    ]


def is_running(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] != "Z"
    except OSError:
        return False


def test_bad_files_get_rows_and_the_batch_goes_on():
    for name in ("in/good.png", "in/vanishes.png"):
        save(name)
    Path("in/text.png").write_text("hello")
    os.symlink("nowhere", "in/dangling.png")
    os.symlink("loop.png", "in/loop.png")
    os.symlink(".", "in/back")
    os.mkfifo("in/pipe.png")
    result = gpucurve(
        "segment", "in", "-o", "out", before=on_opening("in/vanishes.png", "os.remove(entry.path)")
    )
    assert result.status == 1
    failed = [row["file"] for row in result.rows if row["error"] and not row["inside"]]
    assert failed == [
        f"in/{name}"
        for name in ("back", "dangling.png", "loop.png", "pipe.png", "text.png", "vanishes.png")
    ]
    assert all(f"{name}: " in result.err for name in failed)
    assert files_under("out") == ["good.png"]


def test_no_permission():
    for name in ("in/a.png", "in/closed/b.png", "in/c.png"):
        save(name)
    for name in ("in/a.png", "in/closed"):
        os.chmod(name, 0)

    # Root reads anything, unless its next program is denied the two capabilities for that.
    as_anyone = """
import ctypes, os, sys
if "DROPPED" not in os.environ:
    for capability in (1, 2):
        ctypes.CDLL(None).prctl(24, capability, 0, 0, 0)
    os.execve(sys.executable, sys.orig_argv, os.environ | {"DROPPED": "1"})
"""
    result = gpucurve("euler", "in", before=as_anyone)
    os.chmod("in/closed", 0o700)
    assert result.column("error") == ["permission denied", "", "permission denied"]


def test_a_huge_header_is_refused_under_a_memory_cap():
    header = png_writer.chunk(b"IHDR", (200_000).to_bytes(4) * 2 + bytes([8, 0, 0, 0, 0]))
    data = png_writer.encode(RING, 0, 8)
    Path("huge.png").write_bytes(data[:8] + header + data[33:])
    capped = "import resource; resource.setrlimit(resource.RLIMIT_AS, (10**9, 10**9))"
    result = gpucurve("segment", "huge.png", before=capped)
    assert "--max-pixels" in result.rows[0]["error"]


def test_awkward_names_survive():
    names = [
        "a b,c.png",
        'q"uote.png',
        "line\nbreak.png",
        "re\rturn.png",
        "図.png",
        os.fsdecode(b"\xff.png"),
    ]
    for name in names:
        save(f"in/{name}")
    expected = sorted(f"in/{name}" for name in names)
    assert sorted(gpucurve("segment", "in", "-o", "out").column("file")) == expected
    assert files_under("out") == sorted(names)
    lines = gpucurve("euler", "in", "--format", "jsonl").out.splitlines()
    assert sorted(json.loads(line)["file"] for line in lines) == expected
    table = gpucurve("euler", "in", "--format", "table").out
    assert len(table.splitlines()) == 7
    assert "in/\\xff.png" in table


def test_names_stay_text_in_a_spreadsheet():
    for name in ("=x.png", "+d/1.png", "@y.png", "-z.png", "007/1.png"):
        save(name)
    result = gpucurve("segment", "-o", "=out", "--", "=x.png", "+d", "@y.png", "-z.png")
    assert result.column("file") == ["./=x.png", "./+d/1.png", "./@y.png", "./-z.png"]
    assert result.rows[0]["output"] == "./=out/=x.png"
    assert gpucurve("compare", "=x.png", "@y.png").column("truth") == ["./@y.png"]
    assert gpucurve("volume", "007", "+d").column("file") == ["./007", "./+d"]


def test_one_cause_is_summed_up():
    os.mkdir("in")
    for index in range(300):
        Path(f"in/{index}.png").touch()
    result = gpucurve("euler", "in", "-q")
    assert len(result.rows) == 300
    assert len(result.err.splitlines()) == 11
    assert "300 in all" in result.err


class TestReplacing:
    def test_own_masks_are_replaced_and_others_only_on_request(self):
        copies("in", 3)
        gpucurve("segment", "in", "-o", "out")
        save("out/1.png", NOISE)
        with Image.open("out/2.png") as edited:
            kept = PngImagePlugin.PngInfo()
            kept.add_text("gpucurve", edited.info["gpucurve"])
            edited.putpixel((0, 0), 1)
            edited.save("out/2.png", pnginfo=kept)

        result = gpucurve("segment", "in", "-o", "out", "--region", "inside")
        assert ["--overwrite" in error for error in result.column("error")] == [False, True, True]
        assert [np.count_nonzero(load(f"out/{n}.png")) for n in range(3)] == [3, NOISE.sum(), 16]
        assert gpucurve("segment", "in", "-o", "out", "--overwrite").status == 0
        assert all(np.array_equal(load(f"out/{n}.png"), FILLED) for n in range(3))
        assert files_under("out") == ["0.png", "1.png", "2.png"]

    @pytest.mark.parametrize(
        "arguments", ["in -o in", "in/a.png -o alias", "links -o in", "in --preview in"]
    )
    def test_an_input_never(self, arguments):
        before = save("in/a.png").read_bytes()
        os.symlink("in", "alias")
        os.mkdir("links")
        os.symlink("../in/a.png", "links/a.png")
        result = gpucurve("segment", *arguments.split(), "--overwrite")
        assert "would replace the input" in result.rows[0]["error"]
        assert Path("in/a.png").read_bytes() == before

    @pytest.mark.parametrize("command", ["segment", "label", "clean --min-size 2"])
    @pytest.mark.parametrize("output", ["in/sub", "linked"])
    def test_nor_one_in_the_output_folder(self, command, output):
        save("in/a.png")
        before = save(f"{output}/a.png", NOISE).read_bytes()
        os.symlink("../linked", "in/link")
        result = gpucurve(*command.split(), "in", "-o", output, "--overwrite")
        assert "would replace the input" in result.rows[0]["error"]
        assert Path(output, "a.png").read_bytes() == before

    def test_nor_a_link_on_the_way_to_one(self):
        save("store/x.png")
        for folder, target in (("middle", "../store/x.png"), ("in", "../middle/a.png")):
            os.mkdir(folder)
            os.symlink(target, f"{folder}/a.png")
        result = gpucurve("segment", "in", "-o", "middle", "--overwrite")
        assert "would replace the input" in result.rows[0]["error"]
        assert os.path.islink("middle/a.png")

    def test_a_default_folder_keeps_to_one_input_folder(self):
        save("project/A/imgs/a.png")
        save("project/B/imgs/a.png", NOISE)
        assert gpucurve("segment", "A/imgs", cwd="project").status == 0
        os.rename("project", "moved")
        result = gpucurve("segment", "B/imgs", cwd="moved")
        assert (result.status, "-o" in result.err) == (2, True)
        assert np.array_equal(load("moved/imgs_segmented/a.png"), FILLED)
        assert gpucurve("segment", "A/imgs", cwd="moved").status == 0
        assert gpucurve("segment", "B/imgs", "-o", "imgs_segmented", cwd="moved").status == 0

    def test_nor_is_one_mask_of_another_folder_replaced(self):
        """The first files there, which tell the run where it is, may be of no folder."""
        save("A/imgs/a.png")
        save("B/imgs/a.png", NOISE)
        gpucurve("segment", "A/imgs")
        unsampled = "from gpucurve.commands.shared import writing; writing.SAMPLED_OUTPUTS = 0"
        assert "-o" in gpucurve("segment", "B/imgs", before=unsampled).rows[0]["error"]
        assert np.array_equal(load("imgs_segmented/a.png"), FILLED)

    def test_the_old_mask_of_a_file_that_now_fails_is_named(self):
        copies("in", 2)
        gpucurve("segment", "in", "-o", "out")
        os.truncate("in/1.png", 50)
        result = gpucurve("segment", "in", "-o", "out")
        assert result.column("output") == ["out/0.png", ""]
        assert "out/1.png is from an earlier run" in result.rows[1]["error"]
        assert np.array_equal(load("out/1.png"), FILLED)

    def test_so_is_that_of_a_file_that_kills_its_worker(self):
        copies("in", 2)
        gpucurve("segment", "in", "-o", "out")
        dying = LARGE_JOB + on_opening("in/1.png", "os.kill(os.getpid(), 9)")
        result = gpucurve("segment", "in", "-o", "out", "--device", "cpu", before=dying)
        assert "worker died" in result.rows[1]["error"]
        assert "out/1.png is from an earlier run" in result.rows[1]["error"]

    def test_generate_leaves_none_of_a_larger_run(self):
        gpucurve("generate", "data", "--count", 5)
        save("data/curves/polar_000004.png")
        assert "removed 5 files" in gpucurve("generate", "data", "--count", 2, "--seed", 1).err
        assert len(files_under("data/inside")) == 2
        assert "earlier polar" in gpucurve("generate", "data", "--count", 1, "--kind", "spiral").err
        assert files_under("data/curves")[2:3] == ["polar_000004.png"]

    def test_only_a_mask_replaces_a_mask(self):
        gpucurve("generate", "data", "--count", 1)
        gpucurve("segment", "data/curves", "-o", "masks")
        before = {path: path.read_bytes() for path in Path().rglob("*.png")}
        assert gpucurve("segment", "data/curves", "-o", "data/inside").status == 1
        assert gpucurve("segment", "data/curves", "-o", "other", "--preview", "masks").status == 1
        assert before == {path: path.read_bytes() for path in Path().rglob("*.png")}

    def test_a_report_over_an_image(self):
        before = save("in/a.png").read_bytes()
        shutil.copy("in/a.png", "other.png")
        os.symlink("in/a.png", "link.csv")
        for arguments in (["in/a.png", "--overwrite"], ["link.csv", "--overwrite"], ["other.png"]):
            assert gpucurve("euler", "in", "-o", *arguments).status == 2
            assert Path(arguments[0]).read_bytes() == before
        assert gpucurve("euler", "in", "-o", "other.png", "--overwrite").status == 0
        assert Path("other.png").read_text().startswith("file,")

    def test_two_inputs_for_one_output(self):
        result = gpucurve("segment", save("x/a.png"), save("y/a.png"), "-o", "out")
        assert ["also maps to a.png" in error for error in result.column("error")] == [True, True]
        assert not os.path.exists("out")

    def test_namesakes_in_one_folder_keep_their_endings(self):
        save("in/a.png")
        for name in ("a.tif", "b.bmp", "b.tif", "c.tif"):
            save(f"in/{name}", NOISE)
        names = ["a.png", "a.tif.png", "b.bmp.png", "b.tif.png", "c.png"]
        options = ("in", "-o", "out", "--preview", "look", "--resume")
        assert gpucurve("segment", *options).column("output") == [f"out/{each}" for each in names]
        assert files_under("out") == files_under("look") == names
        assert [load(f"out/{name}").shape for name in names[:2]] == [RING.shape, NOISE.shape]
        assert "earlier run: 5" in gpucurve("segment", *options).err

    def test_a_later_path_has_an_origin_of_its_own(self):
        for name in ("X/a.png", "Z/c.png", "Y/b.png"):
            save(name)
        save("W/Z/c.png", NOISE)
        gpucurve("segment", "X", "Z")
        assert gpucurve("segment", "X", "Z", "Y").status == 0
        assert gpucurve("segment", "X", "W/Z").column("inside") == ["3", ""]
        assert np.array_equal(load("X_segmented/Z/c.png"), FILLED)


class TestResume:
    def test_keeps_only_what_is_still_right(self):
        copies("in", 4)
        first = gpucurve("segment", "in", "-o", "out")
        save("in/1.png", RING[::-1, ::-1], compress_level=0)
        os.truncate("out/2.png", os.path.getsize("out/2.png") - 20)
        os.remove("out/3.png")
        Path("out/.gpucurve-dead-0.tmp").touch()
        for name in ("0.png", "1.png", "2.png"):
            os.utime(f"out/{name}", (0, 0))

        again = gpucurve("segment", "in", "-o", "out", "--resume")
        assert again.out == first.out
        assert "earlier run: 1" in again.err
        assert files_under("out") == ["0.png", "1.png", "2.png", "3.png"]
        assert [os.path.getmtime(f"out/{n}.png") == 0 for n in range(4)] == [
            True,
            False,
            False,
            False,
        ]

    @pytest.mark.parametrize(
        "option",
        [
            "--region inside",
            "--bits 8",
            "--conn 8",
            "--max-hole 0",
            "--threshold 0",
            "--label 0",
            "--walls top",
            "--close-gaps 1",
            "--per-label",
            "--preview look",
        ],
    )
    def test_other_options_make_the_mask_again(self, option):
        gpucurve("segment", save("a.png"), "-o", "out")
        assert (
            "earlier run"
            not in gpucurve("segment", "a.png", "-o", "out", "--resume", *option.split()).err
        )

    def test_a_mask_whose_reading_has_changed_is_made_again(self):
        """Its new neighbours show the blank file to be paper."""
        drawing = ~np.zeros((30, 30), bool)
        drawing[10:20, 10:20], drawing[11:19, 11:19] = False, True
        save("in/blank.png", np.ones_like(drawing))
        gpucurve("segment", "in", "-o", "out")
        assert load("out/blank.png").all()
        save("in/drawing.png", drawing)
        assert "earlier run" not in gpucurve("segment", "in", "-o", "out", "--resume").err
        assert not load("out/blank.png").any()
        save("in/further.png", drawing[::-1])
        assert "earlier run: 2" in gpucurve("segment", "in", "-o", "out", "--resume").err

    def test_a_mark_of_a_later_format_is_not_trusted(self):
        later = "from gpucurve.formats import marks; marks.FORMAT = 99"
        gpucurve("segment", save("a.png"), "-o", "out", before=later)
        result = gpucurve("segment", "a.png", "-o", "out", "--resume")
        assert (result.status, "earlier run" in result.err) == (0, False)

    def test_a_mark_of_format_1(self):
        """As the first release wrote it. Later ones must still keep this mask."""
        Path("a.png").write_bytes(
            bytes.fromhex(
                "89504e470d0a1a0a0000000d4948445200000007000000050100000000a1e1cb7500000005494441"
                "54789c6360601066d35d0000000b49444154a86170016206000636013dab35cc350000000049454e"
                "44ae426082"
            )
        )
        os.mkdir("out")
        Path("out/a.png").write_bytes(
            bytes.fromhex(
                "89504e470d0a1a0a0000000d4948445200000007000000050100000000a1e1cb75000000e1744558"
                "746770756375727665007b22666f726d6174223a20312c2022706978656c73223a20313032323233"
                "303736372c20226b696e64223a20226d61736b222c2022736f75726365223a202266656664383734"
                "34373633346561326538666662633362383362383733303934323436343537616166333962306364"
                "6265303333643463336637633937366461222c20226f7074696f6e73223a2022726567696f6e3d69"
                "6e73696465222c202272656164696e67223a20226c69676874222c2022636f6e6e223a20342c2022"
                "696e73696465223a20332c20226f70656e223a2066616c73657da8f414340000001249444154785e"
                "6362606260b2603ac1c4000003b6010b965c179f0000000049454e44ae426082"
            )
        )
        result = gpucurve("segment", "a.png", "-o", "out", "--resume", "--region", "inside")
        assert result.out.splitlines()[1] == "a.png,7,5,light,4,3,out/a.png,"
        assert "earlier run: 1" in result.err


class TestStopping:
    def stuck_run(self, *more):
        """One worker waits for ever on a file in the middle."""
        copies("in", 200, NOISE)
        stuck = on_opening("in/101.png", "open('stuck', 'w'); time.sleep(600)")
        # Under nohup, the command would rightly go on ignoring a hang-up.
        stuck += "import signal; signal.signal(signal.SIGHUP, signal.SIG_DFL)"
        arguments = more or ("segment", "in", "-o", "out")
        process = start(
            *arguments, "--workers", 2, "--device", "cpu", before=stuck, start_new_session=True
        )
        wait_until(lambda: os.path.exists("stuck"))
        workers = children(process)
        assert len(workers) == 2
        return process, workers

    def assert_masks_are_whole(self):
        names, expected = files_under("out"), oracles.fill(NOISE, 8)
        assert names
        assert all(np.array_equal(load(f"out/{name}"), expected) for name in names)

    @pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
    def test_a_signal(self, number):
        process, workers = self.stuck_run()
        os.killpg(process.pid, number)
        assert finish(process).status == 128 + number
        assert not any(map(is_running, workers))
        self.assert_masks_are_whole()

    @pytest.mark.parametrize(
        "arrange",
        [
            "os.register_at_fork(after_in_parent=interrupt)",
            "summary.Summary.__init__ = lambda self, make=summary.Summary.__init__: "
            "make(self) or type('Dying', (), {'__del__': interrupt})() and None",
        ],
        ids=["in a fork", "in a finalizer"],
    )
    def test_a_signal_at_a_bad_moment(self, arrange):
        copies("in", 200, NOISE)
        before = (
            on_opening("in/101.png", "time.sleep(600)")
            + f"""
from gpucurve.batch import summary
def interrupt(*_):
    os.kill(os.getpid(), 2)
    time.sleep(0.01)
{arrange}
"""
        )
        assert gpucurve("euler", "in", "--device", "cpu", before=before).status == 130

    @pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGHUP])
    def test_an_interrupted_report_leaves_the_old_one(self, number):
        Path("rows.csv").write_text("old")
        process, _ = self.stuck_run("euler", "in", "-o", "rows.csv")
        process.send_signal(number)
        assert finish(process).status == 128 + number
        assert Path("rows.csv").read_text() == "old"
        assert sorted(os.listdir()) == ["in", "rows.csv", "stuck"]

    def test_kill_9_then_resume(self):
        process, workers = self.stuck_run()
        process.kill()
        finish(process)
        wait_until(lambda: not any(map(is_running, workers)))
        self.assert_masks_are_whole()
        assert gpucurve("segment", "in", "-o", "out", "--resume").status == 0
        assert len(files_under("out")) == 200

    @pytest.mark.parametrize("always", [False, True], ids=["once", "always"])
    def test_a_dead_worker_loses_only_the_file_that_kills_it(self, always):
        copies("in", 200, NOISE)
        dying = f"if {always} or not os.path.exists('died'): "
        dying += "open('died', 'w'); os.kill(os.getpid(), 9)"
        result = gpucurve(
            "segment",
            "in",
            "-o",
            "out",
            "--workers",
            2,
            "--device",
            "cpu",
            before=on_opening("in/101.png", dying),
        )
        assert os.path.exists("died")
        assert result.column("file") == [f"in/{index}.png" for index in range(200)]
        assert [row["file"] for row in result.rows if row["error"]] == ["in/101.png"] * always
        self.assert_masks_are_whole()

    def test_a_sampled_file_that_kills_its_worker(self):
        copies("in", 20, NOISE)
        dying = """
import os, sys
from gpucurve.batch import planning
parent, planning.FORK_SECONDS = os.getpid(), 0
sys.addaudithook(
    lambda event, args: event == "open" and args[0] == "in/7.png" and os.getpid() != parent
    and os.kill(os.getpid(), 9)
)
"""
        result = gpucurve("measure", "in", "--workers", 2, "--device", "cpu", before=dying)
        assert [row["file"] for row in result.rows if row["error"]] == ["in/7.png"]
        assert result.column("holes").count(str(oracles.holes(NOISE, 8))) == 19
        assert "read alone" in result.err

    def test_a_folder_of_slices_that_is_cleared_meanwhile_never_appears(self):
        class ClearedHalfway(dict):
            def items(self):
                for index, item in enumerate(super().items()):
                    if index == 2:
                        atomic.discard(atomic.temporary_for("out", "run"))
                    yield item

        slices = ClearedHalfway({f"{index}.png": b"" for index in range(5)})
        with pytest.raises(FileNotFoundError):
            write_slices("out", slices, "mask", "run", print)
        assert os.listdir() == []

    def test_a_closed_pipe_ends_quietly(self):
        copies("in", 5000)
        process = start("euler", "in", "--quads")
        process.stdout.readline()
        process.stdout.close()
        assert (process.stderr.read(), process.wait(60)) == (b"", 141)

    def test_a_file_size_limit(self):
        save("in/large.png", NOISE)
        save("in/small.png")
        limit = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (2000, 2000))"
        result = gpucurve("segment", "in", "-o", "out", before=limit)
        assert result.column("error") == ["cannot write out/large.png: file too large", ""]
        assert files_under("out") == ["small.png"]

    def test_a_full_disk(self):
        copies("in", 20, NOISE)
        os.mkdir("out")
        if subprocess.run(
            ["mount", "-t", "tmpfs", "-o", "size=200k", "none", "out"], capture_output=True
        ).returncode:
            pytest.skip("needs the right to mount a small disk")
        try:
            result = gpucurve("segment", "in", "-o", "out")
            assert "no space left" in result.err
            assert len(files_under("out")) == result.column("error").count("") < 20
            self.assert_masks_are_whole()
        finally:
            subprocess.run(["umount", "out"], check=True)

    def test_rows_to_a_full_device(self):
        with open("/dev/full", "wb") as full:
            process = start("euler", save("a.png"), stdout=full)
        assert process.stderr.read() == b"Error: [Errno 28] No space left on device\n"
        assert process.wait(60) == 1
