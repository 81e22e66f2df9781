"""What each command gives, through its real process."""

import json
import os
import pty
import shutil

import numpy as np
import pytest
import tifffile
from PIL import Image
from skimage.measure import euler_number

import gpucurve as library
from gpucurve.operations.preview import CURVE, INSIDE, OPEN_END, OUTSIDE
from tests import oracles
from tests.commands import RING, copies, files_under, finish, gpucurve, load, save, start
from tests.emulator.simulation import is_simulated
from tests.oracles import grid

pytestmark = pytest.mark.usefixtures("here")
FILLED = oracles.fill(RING, 8)
DEVICES = ["cpu", pytest.param("cuda", marks=pytest.mark.gpu)]


@pytest.mark.parametrize("device", DEVICES)
def test_a_large_folder_of_mixed_sizes(device):
    count, largest = (300, (90, 200)) if is_simulated() else (2000, (900, 1000))
    shapes = [(40, 70), (64, 64), (3, 200), largest]
    images = [oracles.noise(shape, [0.45], seed)[0] for seed, shape in enumerate(shapes)]
    files = [save(f"{index}.png", image).read_bytes() for index, image in enumerate(images)]
    order = np.random.default_rng(0).integers(0, 4, count).tolist()
    os.mkdir("in")
    for index, kind in enumerate(order):
        with open(f"in/{index}.png", "wb") as file:
            file.write(files[kind])

    options = ("--device", device, "--workers", 2)
    counted, filled = gpucurve("euler", "in", *options), gpucurve("segment", "in", *options)
    assert (counted.status, filled.status) == (0, 0)
    assert f"on {device}" in filled.err
    assert counted.column("file") == [f"in/{index}.png" for index in range(count)]
    eulers, masks = (
        [oracles.euler(each, 8) for each in images],
        [oracles.fill(each, 8) for each in images],
    )
    assert counted.column("euler") == [str(eulers[kind]) for kind in order]
    insides = [(mask ^ image).sum() for mask, image in zip(masks, images, strict=True)]
    assert filled.column("inside") == [str(insides[kind]) for kind in order]
    for index in range(0, count, 37):
        assert np.array_equal(load(f"in_segmented/{index}.png"), masks[order[index]])


def test_a_folder_is_read_one_way_by_any_number_of_workers():
    """Alone, the blank file would be full, and the faint one would get a message."""
    outline = np.pad(np.pad(np.zeros((20, 20), bool), 1, constant_values=True), 5)
    copies("in/drawings", 300, ~outline)
    save("in/drawings/150.png", np.ones_like(outline))
    soft = oracles.ndimage.gaussian_filter(np.pad(np.full((12, 12), 255, np.uint8), 10), 1)
    copies("in/soft", 300, soft)
    save("in/soft/150.png", soft // 3)
    save("in/soft/150/inside.png", outline)
    results = [gpucurve("measure", "in", "--workers", workers) for workers in (1, 3)]
    assert results[0].out == results[1].out
    areas = {row["file"]: int(row["area"]) for row in results[0].rows}
    assert areas["in/drawings/150.png"] == areas["in/soft/150.png"] == 0
    masks = library.read_masks("in")
    assert masks.sum(axis=(1, 2)).tolist() == list(areas.values())
    named = gpucurve("measure", "in/drawings/150.png", "in/soft/0.png", "in/drawings/0.png")
    assert named.column("area") == ["0", str(areas["in/soft/0.png"]), str(outline.sum())]


def test_folders_of_one_file_are_decoded_once_and_not_in_the_parent():
    for index in range(300):
        save(f"in/{index}/a.png")
    counting = """
import os
from gpucurve.formats.png import PngFile
parent, picture = os.getpid(), PngFile.picture
def counted(file, *page):
    with open("decoded", "a") as log:
        log.write("parent" if os.getpid() == parent else "x")
    return picture(file, *page)
PngFile.picture = counted
"""
    assert gpucurve("euler", "in", before=counting).column("euler") == ["0"] * 300
    with open("decoded") as log:
        # Some are also looked at beforehand, to learn whether the rows need a label.
        assert log.read() == "x" * (300 + 24)


def test_filling_white_cells_between_dark_lines_draws_a_hint():
    lines = np.zeros((90, 90), bool)
    lines[10::20], lines[11::20], lines[:, 10::20], lines[:, 11::20] = True, True, True, True
    save("in/cells.png", ~lines)
    assert "pass --foreground dark" in gpucurve("segment", "in").err
    assert "--foreground" not in gpucurve("segment", "in", "--foreground", "light").err


def test_folders_are_walked_in_natural_order():
    names = ["2.png", "10.PNG", "a/1.tif", "a2.bmp", "A10.gif", "b/c/007.png"]
    for name in [*names, ".hidden.png", ".git/1.png"]:
        save(f"in/{name}")
    shutil.copy("in/2.png", "in/notes.txt")
    assert gpucurve("euler", "in").column("file") == [f"in/{name}" for name in names]


def test_where_masks_go():
    for name in ("one/a.tif", "one/deep/b.png", "two/a.png", "c.d.bmp"):
        save(name)
    assert gpucurve("segment", "one/").column("output") == [
        "one_segmented/a.png",
        "one_segmented/deep/b.png",
    ]
    assert gpucurve("segment", "c.d.bmp").column("output") == ["c.d_segmented/c.d.png"]
    gpucurve("segment", "one", "two", "c.d.bmp", "-o", "out")
    assert files_under("out") == ["c.d.png", "one/a.png", "one/deep/b.png", "two/a.png"]
    for _ in range(2):
        assert len(gpucurve("segment", "one", "-o", "one/masks").rows) == 2


@pytest.mark.parametrize(
    ("options", "expected", "conn", "inside"),
    [
        ([], FILLED, 4, 3),
        (["--region", "inside", "--conn", 8], FILLED ^ RING, 8, 3),
        (["--region", "outside", "--bits", 8], ~FILLED * 255, 4, 3),
        (["--method", "coloring", "--steps", 0], FILLED, 4, 3),
        (["--method", "ray-net"], FILLED, 4, 3),
        (["--max-hole", 2], RING, 4, 0),
        (["--max-hole", "all"], FILLED, 4, 3),
    ],
)
@pytest.mark.parametrize("device", DEVICES)
def test_segment_options(options, expected, conn, inside, device):
    result = gpucurve(
        "segment", save("a.png"), "-o", "out", "--format", "jsonl", "--device", device, *options
    )
    row = {"file": "a.png", "width": 7, "height": 5, "reading": "light", "conn": conn}
    assert json.loads(result.out) == row | {"inside": inside, "output": "out/a.png", "error": None}
    assert np.array_equal(load("out/a.png"), expected)


@pytest.mark.parametrize("device", DEVICES)
def test_ray_writes_no_streaked_mask(device):
    save("in/good.png")
    save("in/open.png", RING & (np.arange(7) < 5))
    result = gpucurve("segment", "in", "--method", "ray", "-o", "out", "--device", device)
    assert result.status == 1
    assert "row 1, column 4" in result.rows[1]["error"]
    assert "--method fill" in result.err
    assert files_under("out") == ["good.png"]


@pytest.mark.parametrize("dark", [False, True])
def test_a_gap_is_noticed_shown_and_closed(dark):
    box = np.zeros((60, 60), bool)
    box[10:50, 10:50], box[12:48, 12:48], box[10:12, 30] = True, False, False
    save("in/gap.png", box ^ dark)
    save("in/more/solid.png", np.pad(np.ones((30, 30), bool), 15))
    plain = gpucurve("segment", "in", "--preview", "look")
    assert "in/gap.png" in plain.err
    assert "--close-gaps" in plain.err
    assert "solid" not in plain.err

    closed = gpucurve("segment", "in", "--close-gaps", 2, "--preview", "look")
    assert (closed.status, "--close-gaps" in closed.err) == (0, False)
    assert int(closed.rows[0]["inside"]) >= 36 * 36
    picture = load("look/gap.png")
    assert picture[[0, 10, 30], [0, 10, 30]].tolist() == [OUTSIDE, CURVE, INSIDE]
    assert abs(np.argwhere(picture == OPEN_END) - (10, 30)).max() < 9
    assert OPEN_END not in load("look/more/solid.png")


@pytest.mark.parametrize("device", DEVICES)
def test_per_label_keeps_labels_and_palette(device):
    labels, filled = grid("11122/1.122/11122"), grid("11122/11122/11122")
    colours = np.uint8([[0, 0, 0], [128, 0, 0], [1, 2, 3]])
    save("in/deep.png", labels * np.uint16(300))
    save("in/rgb.png", colours[labels])
    image = Image.fromarray(labels)
    image.putpalette(colours.tobytes())
    image.save("in/palette.png")
    save("in/void.png", labels * 0)

    options = ("in", "--per-label", "--device", device)
    assert gpucurve("segment", *options, "-o", "out").column("inside") == ["1", "1", "1", "0"]
    assert np.array_equal(load("out/deep.png"), filled * np.uint16(300))
    assert np.array_equal(load("out/rgb.png"), colours[filled])
    assert np.array_equal(load("out/palette.png"), filled)
    assert np.array_equal(Image.open("out/palette.png").convert("RGB"), colours[filled])

    measured = gpucurve("measure", *options)
    assert measured.column("label") == ["300", "600", "1", "2", "#010203", "#800000", ""]
    assert measured.column("holes") == ["1", "0", "1", "0", "0", "1", ""]
    assert (
        gpucurve("compare", "in/rgb.png", "in/palette.png", *options[1:]).column("dice")
        == ["1.0"] * 2
    )


def test_a_leak_beside_a_closed_curve_is_noticed():
    broken = np.pad(RING, 3)
    broken[4, 6] = False
    save("in/closed.png", np.hstack([np.pad(RING, 3)] * 2))
    save("in/spots.png", np.tile(np.pad(np.ones((5, 5), bool), 4), (3, 3)))
    save("in/leaks.png", np.hstack([np.pad(RING, 3), broken]))
    assert "enclose nothing in 1 (in/leaks.png)" in gpucurve("segment", "in").err


def test_walls_add_up():
    save("a.png", grid("..#../###../.....").astype(bool))
    assert gpucurve("segment", "a.png", "--walls", "top", "--walls", "left").column("inside") == [
        "2"
    ]


def test_per_label_refuses_what_would_mean_nothing():
    assert "white" in gpucurve("segment", save("ink.png", ~RING), "--per-label").rows[0]["error"]
    save("red.png", np.uint8([[0, 0, 0], [200, 0, 0]])[RING * 1])
    assert (
        "colours"
        in gpucurve("compare", "red.png", save("grey.png"), "--per-label").rows[0]["error"]
    )


def test_compare_cuts_at_half_of_full_scale():
    soft = oracles.ndimage.gaussian_filter(np.pad(np.ones((20, 20)), 20), 1)
    for peak in (100, 255):
        save(f"t/{peak}.png", soft > 0.5)
        save(f"p/{peak}.png", (soft * peak).astype(np.uint8))
    dice = map(float, gpucurve("compare", "p", "t").column("dice"))
    assert list(dice) == pytest.approx([0, 1], abs=0.01)


def test_euler_and_measure_columns():
    (row,) = gpucurve("euler", save("a.png"), "--quads", "--formula", "gray", "--conn", 4).rows
    assert list(row)[:7] == ["file", "width", "height", "reading", "conn", "euler", "q0000"]
    assert [int(row[f"q{pattern:04b}"]) for pattern in range(16)] == oracles.quads(RING)
    (row,) = gpucurve("measure", "a.png").rows
    assert [float(row[name]) for name in library.measure(RING)._fields] == list(
        library.measure(RING)
    )


@pytest.mark.parametrize("device", DEVICES)
def test_compare_skips_nothing(device):
    for name in ("p/a.png", "p/alone.png", "p/size.png", "t/missed.png"):
        save(name)
    save("t/a.tif", FILLED)
    save("t/size.png", RING.T)
    result = gpucurve("compare", "p", "t", "--device", device)
    assert result.status == 1
    assert result.column("truth") == ["t/a.tif", "", "t/size.png", "t/missed.png"]
    assert result.column("holes_error") == ["1", "", "", ""]
    assert float(result.rows[0]["dice"]) == 24 / 27
    assert [bool(error) for error in result.column("error")] == [False, True, True, True]
    assert "holes_error 1, euler_error 1, dice 0.888889" in result.err


def test_compare_by_order_with_a_threshold_and_tiles():
    save("p/01_manual1.png", RING * np.uint8(100) + FILLED * np.uint8(100))
    save("t/01_manual2.gif", RING)
    (row,) = gpucurve("compare", "p", "t", "--pair", "order", "--threshold", 150, "--tile", 4).rows
    assert (row["reading"], row["reading_truth"], row["tile"]) == ("light>150", "light", "4")
    assert (row["objects"], row["dice"]) == ("0.5", "1.0")
    save("t/02_manual2.gif")
    assert gpucurve("compare", "p", "t", "--pair", "order").status == 2


def test_check():
    save("in/a.png")
    assert gpucurve("check", "in").status == 0
    save("in/b.png", FILLED)
    result = gpucurve("check", "in")
    assert result.status == 1
    assert result.out.splitlines()[1:] == [
        "in/a.png,7,5,light,true,1,,,,",
        "in/b.png,7,5,light,false,1,thick,1,1,",
    ]


def test_generate():
    assert (
        gpucurve(
            "generate", "data", "--kind", "digs", "--count", 12, "--size", 20, "--seed", 3
        ).status
        == 0
    )
    names, expected = files_under("data/curves"), library.generate("digs", 12, 20, 3)
    assert names == files_under("data/inside")
    for part, masks in zip(("curves", "inside"), expected, strict=True):
        assert np.array_equal([load(f"data/{part}/{name}") for name in names], masks)
    save(f"data/inside/{names[5]}")
    assert gpucurve("generate", "data", "--kind", "digs").status == 2
    assert load(f"data/inside/{names[5]}").shape == RING.shape


def test_discover():
    result = gpucurve("discover", "--conn", 4, "--formula", "top-right", "--runs", 10)
    assert list(result.rows[0]) == ["pattern", "weight", "rounded"]
    learned = {row["pattern"]: row["rounded"] for row in result.rows if row["rounded"] != "0"}
    assert learned == {"0100": "1", "0110": "1", "1101": "-1"}
    assert "#0100" in result.err


class TestVolume:
    VOLUME = oracles.noise((20, 30), [0.4] * 40)

    def slices(self, volume=VOLUME, step=1):
        for index, plane in enumerate(volume):
            save(f"scan/slice{index * step}.png", plane)

    @pytest.mark.parametrize("device", DEVICES)
    @pytest.mark.parametrize(("conn", "rank"), [(6, 1), (26, 3)])
    def test_folders_and_pages(self, conn, rank, device):
        self.slices(step=5)
        tifffile.imwrite("stack.tif", self.VOLUME * np.uint8(255), imagej=True)
        result = gpucurve("volume", "scan", "stack.tif", "--conn", conn, "--device", device)
        assert result.column("euler") == [str(euler_number(self.VOLUME, rank))] * 2
        assert result.column("voxels") == [str(self.VOLUME.sum())] * 2

    def test_one_reading_holds_for_every_slice(self):
        volume = np.where(self.VOLUME, 220, 30).astype(np.uint8)
        volume[:7], volume[20] = 30, 220
        volume[20, 5, 5] = 30
        self.slices(volume)
        assert gpucurve("volume", "scan").column("euler") == [str(euler_number(volume > 30, 3))]

    def test_one_slice_can_change_the_reading(self):
        volume = np.full((60, 9, 9), 30, np.uint8)
        volume[1, 4, 4] = 220
        self.slices(volume)
        assert gpucurve("volume", "scan").column("voxels") == ["1"]

    def test_per_label(self):
        labels = self.VOLUME * np.uint8(3) + self.VOLUME[::-1]
        self.slices(labels)
        result = gpucurve("volume", "scan", "--per-label")
        assert result.column("label") == ["1", "3", "4"]
        assert result.column("euler") == [
            str(euler_number(labels == each, 3)) for each in (1, 3, 4)
        ]

    @pytest.mark.parametrize(
        ("spoil", "named"),
        [
            (lambda: os.remove("scan/slice17.png"), "slice16.png and slice18.png"),
            (lambda: save("scan/slice17.png"), "slice17.png"),
            (lambda: os.truncate("scan/slice17.png", 60), "slice17.png"),
            (lambda: shutil.copy("scan/slice1.png", "scan/slice01.png"), "slice01.png"),
        ],
    )
    def test_a_bad_slice_fails_the_volume(self, spoil, named):
        self.slices()
        spoil()
        result = gpucurve("volume", "scan")
        assert (result.status, result.column("euler")) == (1, [""])
        assert named in result.rows[0]["error"]

    def test_one_odd_file_is_named_and_left_out(self):
        self.slices()
        shutil.copy("scan/slice1.png", "scan/preview.png")
        result = gpucurve("volume", "scan")
        assert (result.status, result.column("depth")) == (0, ["40"])
        assert "preview.png" in result.err

    def test_pages_that_are_not_a_whole_volume(self):
        tifffile.imwrite("channels.tif", np.zeros((5, 2, 9, 9), np.uint8), imagej=True)
        pages = [Image.fromarray(plane) for plane in self.VOLUME]
        pages[0].save("cut.tif", save_all=True, append_images=pages[1:])
        os.truncate("cut.tif", os.path.getsize("cut.tif") // 2)
        assert gpucurve("volume", "channels.tif", "cut.tif").column("euler") == ["", ""]


def test_a_terminal_gets_a_table_and_a_bar():
    copies("in", 3)
    ours, theirs = pty.openpty()
    process = start(
        "euler",
        "in",
        stdout=theirs,
        stderr=theirs,
        before="import termios; termios.tcsetwinsize(2, (24, 100))",
    )
    assert process.wait(60) == 0
    text = os.read(ours, 2**16).decode()
    assert "in/0.png      7       5  light         8       0" in text
    assert "0/3" in text
    assert "3 images, 0 failed" in text


def test_quiet_and_report_file():
    result = gpucurve("euler", save("a.png"), "-q", "-o", "rows.jsonl")
    assert result == (0, "", "")
    with open("rows.jsonl") as file:
        assert json.load(file)["euler"] == 0


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("euler missing", "missing does not exist"),
        ("euler empty", "no images"),
        ("euler a.png --conn 6", "4 or 8 for images"),
        ("euler a.png --label 1 --threshold 2", "--label cannot go with --threshold"),
        ("euler a.png --label #12", "#rrggbb"),
        ("euler a.png -o nowhere/rows.csv", "cannot write"),
        ("measure a.png --per-label --threshold 1", "--per-label cannot"),
        ("segment a.png --method ray --conn 8", "--conn 8 cannot go with --method ray"),
        ("segment a.png --steps 3", "--steps needs --method coloring"),
        ("segment a.png --walls top,bottom,left,right", "all four"),
        ("segment a.png --method ray --close-gaps 1", "--close-gaps cannot"),
        ("segment a.png --per-label --method ray", "--per-label cannot"),
        ("segment a.png -o out --preview out/", "--preview needs"),
        ("segment a.png -o a.png/out", "cannot make"),
        ("segment a.png -o b.png", "take a folder"),
        ("generate data --size 15", "16"),
        ("volume a.png --conn 8", "'6', '26'"),
    ],
)
def test_wrong_usage(arguments, cause):
    save("a.png")
    os.mkdir("empty")
    result = gpucurve(*arguments.split())
    assert (result.status, result.out) == (2, "")
    assert cause in result.err
    assert sorted(os.listdir()) == ["a.png", "empty"]


def test_small_jobs_do_not_load_numba():
    copies("in", 10, np.pad(~np.kron(RING, np.ones((30, 1), bool)), 9, constant_values=True))
    watch = "import sys; sys.addaudithook(lambda event, args: event == 'import' and print(args[0]))"
    for command in ("euler", "segment"):
        imported = finish(start(command, "in", "--foreground", "dark", before=watch)).out.split()
        assert "numpy" in imported
        assert "numba" not in imported


def test_without_numba_the_results_are_the_same():
    copies("in", 30, maze := library.generate("maze", 1, 60).curves[0])
    blocked = "import sys; sys.modules['numba'] = None\n"
    blocked += "from gpucurve.batch import planning; planning.PLAIN_FILE_SECONDS = 1"
    assert gpucurve("segment", "in", before=blocked).status == 0
    assert np.array_equal(load("in_segmented/29.png"), oracles.fill(maze, 4))
    assert "cannot be imported" in gpucurve("info", before=blocked).out
