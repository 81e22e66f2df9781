"""`rasterize` and `outline`, against pycocotools, GDAL, shapely and Pillow."""

import base64
import csv
import gc
import io
import json
import os
import re
import shlex
from pathlib import Path

import numpy as np
import pytest
import rasterio
import shapely
import tifffile
from click.testing import CliRunner
from PIL import Image, ImageDraw
from pycocotools import mask as coco_mask
from pycocotools.coco import COCO
from rasterio.features import rasterize as gdal_rasterize

from gpucurve import objects_labels, read_labels
from gpucurve.batch import planning
from gpucurve.commands import cli
from gpucurve.operations.preview import INSTANCE_RING
from tests.commands import RING, ROOT, Result, files_under, gpucurve, load, save
from tests.test_polygons import label_maps

# pycocotools' `decode` predates NumPy 2.
pytestmark = pytest.mark.filterwarnings("ignore:__array__ implementation")
SQUARE = [[1, 1], [5, 1], [5, 4], [1, 4], [1, 1]]
SIZE = {"height": 30, "width": 40}
UTM = rasterio.Affine(0.3, 0, 733601.1, 0, -0.3, 3725139.7)


@pytest.fixture(autouse=True)
def in_one_process(here, monkeypatch):
    monkeypatch.setattr(planning, "FORK_SECONDS", 100)
    monkeypatch.setattr(gc, "freeze", lambda: None)
    monkeypatch.setattr(gc, "set_threshold", lambda count: None)


def run(line, status=0):
    """In this process, which has loaded Numba's loops already."""
    result = CliRunner().invoke(cli, shlex.split(line), catch_exceptions=False)
    assert result.exit_code == status, result.stderr
    return Result(status, result.stdout, result.stderr)


def write(path, content):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_text(content if isinstance(content, str) else json.dumps(content), "utf-8")


def read(path):
    return json.loads(Path(path).read_bytes())


def feature(ring=SQUARE, kind="Polygon", **properties):
    geometry = {"type": kind, "coordinates": [ring]}
    return {"type": "Feature", "geometry": geometry, "properties": properties}


def coco(segmentations, names=None):
    """An image for each list of segmentations. Its objects' categories count from 1."""
    names = names or [f"{index}.jpg" for index in range(len(segmentations))]
    annotations = [
        {"id": 100 * image + number, "image_id": image, "category_id": number, "segmentation": each}
        for image, own in enumerate(segmentations)
        for number, each in enumerate(own, 1)
    ]
    images = [{"id": index, "file_name": name, **SIZE} for index, name in enumerate(names)]
    return {"images": images, "annotations": annotations, "categories": []}


def by_pycocotools(path):
    """Each image's map, by its name."""
    dataset, maps = COCO(path), {}
    for key, image in dataset.imgs.items():
        labels = maps[image["file_name"]] = np.zeros((image["height"], image["width"]), int)
        for each in dataset.imgToAnns[key]:
            labels[dataset.annToMask(each) > 0] = each["category_id"]
    return maps


def by_gdal(path, shape, transform=rasterio.Affine.identity()):  # noqa: B008
    features = read(path)["features"]
    assert all(shapely.geometry.shape(each["geometry"]).is_valid for each in features)
    burnt = [(each["geometry"], each["properties"]["label"]) for each in features]
    return gdal_rasterize(burnt, shape, transform=transform) if burnt else np.zeros(shape)


def geotiff(path, pixels, transform=UTM, crs="EPSG:32616", **tags):
    Path(path).parent.mkdir(exist_ok=True)
    profile = {"count": 1, "dtype": pixels.dtype, "transform": transform, "crs": crs}
    with rasterio.open(path, "w", "GTiff", *pixels.shape[::-1], **profile) as file:
        file.write(pixels, 1)
        file.update_tags(**tags)


def compressed(pixels):
    runs = coco_mask.encode(np.asfortranarray(pixels, np.uint8))
    return {"size": runs["size"], "counts": runs["counts"].decode()}


@pytest.mark.parametrize("conn", [4, 8])
@pytest.mark.parametrize("to", ["geojson", "coco", "yolo"])
def test_any_label_map_comes_back_with_no_pixel_changed(to, conn):
    maps = [each.astype(np.uint16) for each in label_maps(seed=conn)]
    for index, labels in enumerate(maps):
        save(f"in/{index}.png", labels)
    there = run(f"outline in --per-label --to {to} --conn {conn} -o shapes").rows
    back = run("rasterize shapes --like in -o back").rows
    theirs = by_pycocotools("shapes/annotations.json") if to == "coco" else {}
    for index, (labels, row, again) in enumerate(zip(maps, there, back, strict=True)):
        assert np.array_equal(load(f"back/{index}.png"), labels)
        table = objects_labels(labels, conn)
        assert (int(row["objects"]), int(row["holes"])) == (len(table.area), table.holes.sum())
        assert (again["shapes"], again["overlap"]) == (row["objects"], "0")
        assert again["self_crossing"] == "0"
        if to == "geojson":
            assert np.array_equal(by_gdal(row["output"], labels.shape), labels)
        if to == "coco":
            assert np.array_equal(theirs[f"{index}.png"], labels)


def test_what_each_format_says_of_a_mask():
    pixels = RING.copy()
    pixels[0, 0] = pixels[4, 3] = True
    save("in/a.png", np.hstack([pixels, np.ones((5, 1), bool)]))
    run("outline in --conn 4 --min-size 2")
    assert [each["properties"] for each in read("in_outlines/a.geojson")["features"]] == [
        {"object": 1, "label": 255, "area": 5},
        {"object": 2, "label": 255, "area": 13},
    ]
    assert run("outline in --conn 4 --min-size 2 --to coco").column("output") == [
        "in_outlines/annotations.json"
    ]
    bar, ring = read("in_outlines/annotations.json")["annotations"]
    assert (bar["segmentation"], bar["category_id"]) == ([[7, 0, 8, 0, 8, 5, 7, 5]], 1)
    assert (ring["bbox"], ring["area"], ring["iscrowd"]) == ([1, 1, 5, 4], 13, 0)
    run("outline in --conn 4 --min-size 2 --to yolo")
    assert (
        Path("in_outlines/a.txt").read_text().startswith("0 0.875 0.0 1.0 0.0 1.0 1.0 0.875 1.0\n")
    )


def test_labels_are_merged_on_request_and_yolo_keeps_holes_when_simplified():
    y, x = np.ogrid[-20:21, -20:21]
    save("in/a.png", np.uint8(abs(np.hypot(y, x) - 13) < 5) * np.uint8(1 + (x > 0)))
    assert run("outline in").column("objects") == ["2"]
    (row,) = run("outline in --merge-labels --to yolo --simplify 1 -o yolo").rows
    assert (row["objects"], row["holes"]) == ("1", "1")
    assert int(row["vertices"]) < 60
    run("rasterize yolo --like in -o back")
    assert objects_labels(load("back/a.png"), 4).holes.tolist() == [1]


@pytest.mark.parametrize(
    ("transform", "crs", "tags"),
    [
        (UTM, "EPSG:32616", {}),
        (
            rasterio.Affine(0.3, 0.1, 733601.1, 0.1, -0.3, 3725139.7),
            "EPSG:32616",
            {"AREA_OR_POINT": "Point"},
        ),
        (rasterio.Affine(1e-5, 0, -84.4, 0, -1e-5, 33.6), "EPSG:4326", {"AREA_OR_POINT": "Point"}),
    ],
)
def test_geojson_lies_on_a_geotiffs_map(transform, crs, tags):
    labels = next(label_maps()).astype(np.uint8)
    geotiff("in/a.tif", labels, transform, crs, **tags)
    run("outline in -o shapes")
    assert np.array_equal(by_gdal("shapes/a.geojson", labels.shape, transform), labels)
    document = read("shapes/a.geojson")
    assert ("EPSG::32616" in str(document.get("crs"))) == (crs == "EPSG:32616")
    assert shapely.geometry.shape(document["features"][0]["geometry"]).exterior.is_ccw
    run("rasterize shapes --like in -o back")
    with rasterio.open("back/a.tif") as file:
        assert file.transform.almost_equals(transform, 1e-7)
        assert (file.crs, file.read(1).tolist()) == (crs, labels.tolist())


def test_coordinates_that_cannot_be_on_the_grid():
    write("a.geojson", [feature([[12.41, 21.9], [12.42, 21.9], [12.42, 21.91]])])
    geotiff("scene.tif", np.zeros((30, 40), np.uint8))
    save("plain.png", np.zeros((30, 40), np.uint8))
    assert "reproject them" in run("rasterize a.geojson --like scene.tif", 1).err
    assert "they must be pixels" in run("rasterize a.geojson --like plain.png", 1).err
    assert "--like" in run("rasterize a.geojson", 1).err


def test_coco_has_the_pixels_of_pycocotools():
    rng = np.random.default_rng(0)
    polygons = [rng.uniform(-8, 48, 2 * count).round(2).tolist() for count in (3, 4, 5, 9)]
    crowd = {"size": [30, 40], "counts": [0, 45, 1000, 155]}
    noise = compressed(rng.random((30, 40)) < 0.2)
    document = coco(
        [[polygons[:2], polygons[2:3], crowd], [], [noise, [polygons[3], [1, 1, 2, 2]]]]
    )
    write("c.json", document)
    rows = run("rasterize c.json -o maps").rows
    for name, labels in by_pycocotools("c.json").items():
        assert np.array_equal(load(f"maps/{name[0]}.png"), labels)
    dataset = COCO("c.json")
    layers = sum(map(dataset.annToMask, dataset.imgToAnns[0]))
    assert (rows[0]["shapes"], int(rows[0]["overlap"])) == ("3", (layers > 1).sum())
    assert (rows[1]["file"], rows[1]["shapes"]) == ("c.json/1.jpg", "0")


def test_a_damaged_shape_fails_only_its_own_image():
    good = [[1, 1, 9, 1, 9, 9]]
    wrong = [[], [[1, 2, 3, 4, 5]], [[1, 1, 9, "x", 9, 9]], [[1, 1, 9, np.nan, 9, 9]], "text"]
    wrong += [[[1, 1, 1e9, 1, 9, 9]], compressed(RING), {"size": [30, 40], "counts": "0~~"}]
    wrong += [{"size": [30, 40], "counts": [1300, -100]}, {"counts": [1200]}]
    write("c.json", coco([[good, each] for each in wrong] + [[good]]))
    *errors, last = run("rasterize c.json -o maps", 1).column("error")
    for index, error in enumerate(errors):
        assert error.startswith(f"annotation {100 * index + 2} ")
    assert (last, files_under("maps")) == ("", ["10.png"])


def test_names_never_lead_outside_the_output_folder(here):
    names = ["../a.jpg", str(here / "b.jpg"), "C:\\data\\c.jpg", "sub\\d.jpg", "sub/../../e", "f\0"]
    write("in/c.json", coco([[]] * len(names), names))
    run("rasterize in -o out/maps")
    stems = ["a", "b", "c", "e", "f_", "sub/d"]
    assert files_under(".") == ["in/c.json", *(f"out/maps/{stem}.png" for stem in stems)]


def test_category_0_asks_for_classes():
    document = coco([[[[1, 1, 9, 1, 9, 9]]]])
    document["annotations"][0]["category_id"] = 0
    write("c.json", document | {"categories": [{"id": 0, "name": "cell"}]})
    assert "--classes" in run("rasterize c.json -o maps", 1).err
    write("names.txt", "__ignore__\n_background_\ndust\ncell\n")
    write("table.csv", "\ufeffsep=;\r\nName;Label\r\n \r\ncell;700\r\n")
    for classes, value in (("names.txt", 2), ("table.csv", 700)):
        run(f"rasterize c.json --classes {classes} -o maps{value}")
        assert load(f"maps{value}/0.png").max() == value
    assert "holds other classes" in run("rasterize c.json --classes table.csv -o maps2", 2).err


def test_results_are_named_after_their_images():
    write("r.json", [{"image_id": 42, "category_id": 3, "segmentation": compressed(RING)}])
    run("rasterize r.json -o plain")
    assert np.array_equal(load("plain/42.png"), 3 * RING)
    save("images/val_0042.jpg"), save("images/val_0043.jpg")
    assert run("rasterize r.json --like images -o maps").column("shapes") == ["1", "0"]
    assert files_under("maps") == ["val_0042.png", "val_0043.png"]


def test_labelme_has_pillows_pixels():
    patch = io.BytesIO()
    Image.fromarray(RING).save(patch, "PNG")
    expected = Image.new("L", (60, 50))
    pen, points = ImageDraw.Draw(expected), [(3.5, 4.2), (30.7, 8.1), (12.2, 28.9)]
    pen.polygon(points, 1, 1)
    pen.rectangle((40.5, 2, 70, 9.5), 2, 2)
    pen.ellipse((40, 20, 50, 30), 3, 3)
    pen.line([(2, 45), (20, 40)], 4, 10)
    pen.line([(30, 45), (40, 38), (55, 48)], 5, 10, "curve")
    pen.ellipse((20, 15, 30, 25), 6, 6)
    expected.paste(7, (-2, 30), Image.fromarray(RING))
    kinds = {
        "polygon": points,
        "rectangle": [(70, 2), (40.5, 9.5)],
        "circle": [(45, 25), (48, 29)],
        "line": [(2, 45), (20, 40)],
        "linestrip": [(30, 45), (40, 38), (55, 48)],
        "point": [(25, 20)],
        "mask": [(-2, 30), (4, 34)],
    }
    shapes = [
        {"label": "abcdefg"[index], "shape_type": kind, "points": kinds[kind]}
        for index, kind in enumerate(kinds)
    ]
    shapes[-1]["mask"] = base64.b64encode(patch.getvalue()).decode()
    size = {"imageHeight": 50, "imageWidth": 60}
    write("in/a.json", {"shapes": shapes, **size})
    write("in/b.json", {"shapes": [shapes[0] | {"shape_type": "cuboid"}], **size})
    write("in/labels.txt", "a\nb\n"), write("in/flags.txt", "__ignore__\ncat\n")
    errors = run("rasterize in -o maps", 1).column("error")
    assert errors == ["", "shape 1 is damaged (labelme draws no 'cuboid' of 3 points)"]
    assert np.array_equal(load("maps/a.png"), np.array(expected))

    grouped = [each | {"label": "a", "group_id": 5} for each in shapes[:2]]
    write("c.json", {"shapes": [*grouped, shapes[2], shapes[3] | {"label": "__ignore__"}], **size})
    run("rasterize c.json --instances -o instances")
    assert load("instances/c.png")[[10, 5, 25, 43], [12, 50, 45, 10]].tolist() == [1, 1, 2, 65535]
    run("rasterize c.json -o classes")
    assert load("classes/c.png")[43, 10] == 255
    assert read_labels("classes/c.png")[43, 10] == 0


def test_names_are_numbered_in_order_stay_text_and_keep_their_values():
    save("images/a.png"), save("images/b.png")
    features = [feature(classification={"name": "Tumor"}), feature(label="=1+1")]
    write("a.geojson", {"type": "FeatureCollection", "features": features})
    run("rasterize a.geojson --like images -o maps")
    write("b.geojson", [feature(), feature(classification={"names": ["A", "B"]}), features[1]])
    run("rasterize b.geojson --like images -o maps")
    assert list(csv.reader(Path("maps/classes.csv").read_text().splitlines()))[1:] == [
        *(["1", "'=1+1"], ["2", "Tumor"], ["3", "A: B"], ["4", "unclassified"])
    ]
    assert load("maps/a.png").max() == load("maps/b.png").max() == 1


def test_odd_names_keep_their_values_in_a_later_run():
    names = [" x ", "x", "a\r\nb", "a\u2028b", '名,"', "'=1"]
    write("a.geojson", [feature(label=name) for name in names])
    line = f"rasterize a.geojson --like {save('a.png')} -o maps --resume"
    run(line)
    table = Path("maps/classes.csv").read_bytes()
    assert "kept from an earlier run: 1" in run(line).err
    assert Path("maps/classes.csv").read_bytes() == table


def test_points_and_lines_are_painted_and_other_shapes_fail():
    road, well = feature(label=1), feature(label=2)
    road["geometry"] = {"type": "LineString", "coordinates": [[733602, 3725139], [733609, 3725135]]}
    well["geometry"] = {"type": "Point", "coordinates": [733611, 3725133]}
    shapes = {"a": [road, well], "b": [road, feature(kind="Arc")], "c": [feature(SQUARE[:2])]}
    for name, features in shapes.items():
        write(f"in/{name}.geojson", {"type": "FeatureCollection", "features": features})
        geotiff(f"scenes/{name}.tif", np.zeros((30, 40), np.uint8))
    assert run("rasterize in --like scenes -o maps", 1).column("error")[1:] == [
        "feature 2 is damaged ('Arc' is no type of geometry)",
        "feature 1 is damaged (a ring has three points or more)",
    ]
    assert np.array_equal(load("maps/a.tif"), by_gdal("in/a.geojson", (30, 40), UTM))


def test_no_results_give_empty_maps():
    write("truth.json", coco([[], []]) | {"categories": [{"id": 1}]}), write("results.json", [])
    assert run("rasterize results.json --like truth.json").column("shapes") == ["0", "0"]


def test_what_a_command_cannot_do_is_refused():
    assert "--device" not in run("rasterize --help").out
    assert "takes a folder" in run(f"outline {save('a.png')} -o a.geojson", 2).err


def test_a_label_of_digits_is_a_number_which_no_name_takes():
    write("a.geojson", [feature(label="1"), feature([[5, 0], [7, 0], [7, 1], [5, 1]], label="007")])
    run(f"rasterize a.geojson --like {save('a.png')} -o maps")
    assert load("maps/a.png")[[2, 0], [2, 6]].tolist() == [1, 2]


def test_yolo():
    for name in ("box", "none", "pixels", "scored"):
        save(f"images/{name}.png", np.zeros((10, 20), np.uint8))
    turned = Image.Exif()
    turned[274] = 6
    save("images/turned.jpg", np.zeros((10, 20), np.uint8), exif=turned)
    half = "2 -0.1 0 0.5 0 0.5 1.1 -0.1 1.1"
    lines = {"box": f"{half}\n\n0 .5 .5 .2 .2", "pixels": "0 1 1 9 1 9 9", "scored": half + " 0.93"}
    for name, text in (lines | {"turned": half, "classes": "a\nb\nc"}).items():
        write(f"labels/{name}.txt", text)
    errors = run("rasterize labels --like images -o maps", 1).column("error")
    assert errors[0].startswith("line 3 is a box")
    assert "not shares of the image" in errors[1]
    assert files_under("maps") == ["none.png", "scored.png", "turned.png"]
    assert load("maps/scored.png").tolist() == [[3] * 10 + [0] * 10] * 10
    assert load("maps/turned.png").tolist() == [[3] * 5 + [0] * 5] * 20
    assert load("maps/none.png").tolist() == [[0] * 20] * 10


def test_a_preview_rings_each_crossing():
    write("c.json", coco([[[[10, 5, 30, 25, 30, 5, 10, 25]], [[1, 1, 5, 1, 5, 5]]]]))
    assert run("rasterize c.json --merge-labels --preview look").column("self_crossing") == ["1"]
    assert np.unique(load("c_rasterized/0.png")).tolist() == [0, 255]
    assert np.argwhere(load("look/0.png") == INSTANCE_RING).mean(axis=0).tolist() == [15, 20]


def test_rasterize_resumes_each_image_and_keeps_its_images_safe():
    document = coco([[[[1, 1, 9, 1, 9, 9]]], [[[1, 1, 9, 1, 9, 9]]]])
    write("c.json", document)
    run("rasterize c.json -o maps")
    document["annotations"][1]["category_id"] = 7
    write("c.json", document)
    assert "kept from an earlier run: 1" in run("rasterize c.json -o maps --resume").err
    assert load("maps/1.png").max() == 7
    result = run("rasterize c.json --like maps -o maps --overwrite", 1)
    assert all("would replace the input" in error for error in result.column("error"))


@pytest.mark.parametrize(
    ("to", "name"), [("geojson", "a.geojson"), ("yolo", "a.txt"), ("coco", "annotations.json")]
)
def test_outline_resumes_and_leaves_edited_files_alone(to, name):
    save("in/a.png"), save("in/sub/b.png")
    line, output = f"outline in --to {to} -o out", Path("out", name)
    first, written = run(line), output.read_bytes()
    again = run(line + " --resume")
    assert (again.out, output.read_bytes()) == (first.out, written)
    assert "kept from an earlier run: 2" in again.err
    assert "kept" not in run(line + " --resume --conn 4").err
    output.write_bytes(edited := output.read_bytes().replace(b"1", b"2", 1))
    assert "--overwrite" in run(line, 2 if to == "coco" else 1).err
    assert output.read_bytes() == edited
    run(line + " --overwrite")
    assert output.read_bytes() == written


def test_coco_lists_only_this_runs_images():
    save("in/a.png"), save("in/sub/b.png"), save("in/c.png")
    run("outline in --to coco -o out")
    os.remove("in/a.png")
    write("in/c.png", "damaged")
    run("outline in --to coco -o out --resume", 1)
    assert list(by_pycocotools("out/annotations.json")) == ["sub/b.png"]


def test_rows_are_not_written_as_shapes():
    assert "`gpucurve outline`" in run(f"objects {save('a.png')} -o a.geojson", 2).err


def test_a_missing_library_is_named():
    before = "import sys; sys.modules['pycocotools'] = None"
    result = gpucurve("outline", save("a.png"), "--to", "coco", before=before)
    assert result.status == 2
    assert 'needs pycocotools: in gpucurve\'s folder, run pip install ".[polygons]"' in result.err


def run_recipe(heading):
    page = (ROOT / "docs" / "polygons.md").read_text("utf-8")
    for line in re.search(rf"## {heading}\n.*?```sh\n(.*?)```", page, re.DOTALL)[1].splitlines():
        run(line.removeprefix("gpucurve "))


def test_the_recipe_from_masks_to_geojson():
    yard = np.zeros((40, 50), np.uint8)
    yard[5:30, 5:40], yard[12:20, 12:20] = 1, 0
    noisy = yard.copy()
    noisy[35, 45], noisy[25, 30] = 1, 0
    geotiff("predicted/scene.tif", noisy)
    run_recipe("From a model's masks to GeoJSON")
    assert np.array_equal(by_gdal("shapes/scene.geojson", yard.shape, UTM), yard)
    with rasterio.open("painted/scene.tif") as file:
        assert (file.transform, file.read(1).tolist()) == (UTM, yard.tolist())


def test_the_recipe_from_coco_to_scores():
    box = [[0, 0, 10, 0, 10, 10, 0, 10]]
    write("truth.json", coco([[box], [box]], ["found.jpg", "missed.jpg"]))
    half = np.zeros((30, 40))
    half[:5, :10] = 1
    write("results.json", [{"image_id": 0, "category_id": 1, "segmentation": compressed(half)}])
    run_recipe("From COCO to scores")
    rows = csv.DictReader(Path("scores.csv").read_text().splitlines())
    assert [float(row["dice"]) for row in rows] == pytest.approx([2 / 3, 0], abs=1e-4)


MERCATOR = "+proj=tmerc +lon_0={} +k=0.9996 +x_0=500000 +datum=WGS84"


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("EPSG:32633", "EPSG:32634"),
        ("EPSG:32633", "EPSG:4326"),
        (MERCATOR.format(14), MERCATOR.format(16)),
    ],
)
def test_geotiffs_in_different_systems_do_not_pair(one, other):
    geotiff("one/a.tif", np.uint8(RING), crs=one), geotiff("other/a.tif", np.uint8(RING), crs=other)
    pairs = ("compare one other", "measure one --within other", "objects one --intensity other")
    for line in (*pairs, "compare one/a.tif other/a.tif --3d"):
        assert re.search("systems differ.*--ignore-geometry", run(line, 1).out)
        run(line + " --ignore-geometry")


@pytest.mark.parametrize(
    "keys", [{3072: 32616, 1024: 1}, {1024: 1, 2048: 4326, 3072: 32767, 3074: 16016}, {}]
)
def test_a_system_pairs_however_it_is_written(keys):
    entries = [1, 1, 0, len(keys), *(each for key in keys for each in (key, 0, 1, keys[key]))]
    tags = {33550: (0.3, 0.3, 0), 33922: (0, 0, 0, UTM.c, UTM.f, 0)}
    extra = [(code, "d", len(value), value) for code, value in tags.items()]
    tifffile.imwrite(
        "b.tif", np.uint8(RING), extratags=[*extra, (34735, "H", len(entries), entries)]
    )
    geotiff("in/a.tif", np.uint8(RING)), geotiff("in/next.tif", np.uint8(RING), crs="EPSG:32617")
    geotiff("in/coarse.tif", np.uint8(RING), UTM @ rasterio.Affine.scale(2))
    run("compare in/a.tif b.tif")
    run("compare in/next.tif b.tif", 1 if keys else 0)
    assert "spacings differ" in run("compare in/coarse.tif b.tif", 1).out


@pytest.mark.parametrize(
    "properties",
    [
        {"name": "urn:ogc:def:crs:EPSG::32616"},
        {"name": "urn:ogc:def:crs:EPSG:6.6:32616"},
        {"name": "EPSG:32616"},
        {"name": "http://www.opengis.net/def/crs/EPSG/0/32616"},
        {"code": 32616},
    ],
)
def test_geojson_is_not_painted_onto_another_system(properties):
    crs = {"type": "EPSG" if "code" in properties else "name", "properties": properties}
    write("a.geojson", {"crs": crs, "features": [feature([UTM @ point for point in SQUARE])]})
    geotiff("own/a.tif", np.uint8(RING)), geotiff("next/a.tif", np.uint8(RING), crs="EPSG:32617")
    run("rasterize a.geojson --like own -o maps")
    assert re.search("32616; reproject.*32617", run("rasterize a.geojson --like next", 1).out)


@pytest.mark.parametrize(
    ("option", "scoring"),
    [
        ("", "--per-label"),
        ("--instances", "--instances"),
        ("--merge-labels", ""),
        ("--classes names.txt", "--per-label"),
        ("--classes white.csv", "--per-label"),
    ],
)
def test_what_labelme_ignores_is_void(option, scoring):
    write("names.txt", "cat\n"), write("white.csv", "label,name\n255,cat\n")
    for side, second in (("truth", "__ignore__"), ("predicted", "cat")):
        places = (("cat", SQUARE), (second, np.add(SQUARE, 10).tolist()))
        shapes = [{"label": label, "points": points} for label, points in places]
        write(f"{side}/a.json", {"shapes": shapes, "imageHeight": 30, "imageWidth": 40})
        run(f"rasterize {side} -o {side}_maps {option}")
    assert run(f"compare predicted_maps truth_maps {scoring}").column("dice") == ["1.0"]
    assert run("measure truth_maps").column("area") == ["20"]


@pytest.mark.parametrize("images", [1, 2])
def test_the_advice_of_a_failed_run_can_be_followed(images):
    document = coco([[[np.ravel(SQUARE).tolist()]]] * images)
    document["annotations"][0]["category_id"] = 0
    document["categories"] = [{"id": 0, "name": "dog"}, {"id": 1, "name": "cat"}]
    write("c.json", document), write("few.txt", "cow\n"), write("names.txt", "dog\ncat\n")
    assert "--classes" in run("rasterize c.json -o maps", 1).out
    run("rasterize c.json -o maps --classes names.txt")
    assert [load(f"maps/{index}.png").max() for index in range(images)] == [1, 2][:images]
    run("rasterize c.json -o other --classes few.txt", 1)
    assert not os.path.exists("other")


def test_coded_geojson_is_not_painted_onto_a_system_of_the_maps_own():
    geotiff("coded/a.tif", np.uint8(RING), crs="EPSG:3035")
    geotiff("own/a.tif", np.uint8(RING), crs=MERCATOR.format(14))
    run("outline coded -o shapes")
    run("rasterize shapes --like coded -o same")
    assert "reproject" in run("rasterize shapes --like own -o other", 1).out


def test_a_cleaned_geotiff_of_one_bit_stays_0_and_1():
    mask = np.pad(np.ones((4, 4), np.uint8), 6)
    with rasterio.open(
        "a.tif", "w", "GTiff", 16, 16, 1, "EPSG:32616", UTM, "uint8", nbits=1
    ) as file:
        file.write(mask, 1)
    (row,) = gpucurve("clean", "a.tif", "--min-size", 2, "-o", "out").rows
    with rasterio.open(row["output"]) as file:
        assert np.array_equal(file.read(1), mask)
