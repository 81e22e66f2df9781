"""What a user would write in place of `rasterize` and `outline`, with one process a core."""

import gc
import json
import os
import sys
from collections import defaultdict
from multiprocessing import get_context

import cv2
import numpy as np


def pycocotools(source, output):
    from pycocotools import mask

    # The COCO class would build indexes that this does not need.
    with open(source, "rb") as file:
        document = json.load(file)
    objects = defaultdict(list)
    for each in document["annotations"]:
        objects[each["image_id"]].append(each)

    def process(index):
        image = document["images"][index]
        size = image["height"], image["width"]
        # Decoded masks lie column by column, and painting in that order is quicker.
        labels = np.zeros(size, np.uint8, order="F")
        for each in objects[image["id"]]:
            runs = mask.frPyObjects(each["segmentation"], *size)
            pixels = mask.decode(mask.merge(runs) if isinstance(runs, list) else runs)
            np.copyto(labels, each["category_id"], where=pixels.view(bool))
        cv2.imwrite(f"{output}/{image['file_name'][:-4]}.png", cv2.transpose(labels.T))

    return process, range(len(document["images"]))


def find_contours():
    from scipy import ndimage

    def trace(labels):
        for label, box in enumerate(ndimage.find_objects(labels), 1):
            if box is None:
                continue
            crop, offset = (labels[box] == label).view(np.uint8), (box[1].start, box[0].start)
            rings, tree = cv2.findContours(
                crop, cv2.RETR_CCOMP, cv2.CHAIN_APPROX_SIMPLE, None, None, offset
            )
            polygons = defaultdict(list)
            for index, (ring, parent) in enumerate(zip(rings, tree[0, :, 3].tolist(), strict=True)):
                points = ring[:, 0].tolist()
                polygons[index if parent < 0 else parent].append([*points, points[0]])
            for polygon in polygons.values():
                yield {"type": "Polygon", "coordinates": polygon}, label

    return trace


def rasterio_shapes():
    from rasterio.features import shapes

    return lambda labels: shapes(labels, labels != 0, connectivity=8)


def outlining(trace, source, output):
    def process(name):
        labels = cv2.imread(f"{source}/{name}", cv2.IMREAD_UNCHANGED)
        features = [
            {"type": "Feature", "properties": {"label": int(label)}, "geometry": geometry}
            for geometry, label in trace(labels)
        ]
        document = {"type": "FeatureCollection", "features": features}
        with open(f"{output}/{name[:-4]}.geojson", "w") as file:
            file.write(json.dumps(document, separators=(",", ":"), check_circular=False))

    return process, sorted(os.listdir(source))


if __name__ == "__main__":
    gc.disable()
    cv2.setNumThreads(1)
    peer, *paths = sys.argv[1:]
    if peer == "pycocotools":
        process_item, items = pycocotools(*paths)
    else:
        tracer = {"findContours": find_contours, "rasterio": rasterio_shapes}[peer]
        process_item, items = outlining(tracer(), *paths)

    def task(item):
        """A pool can send only a function of the module."""
        process_item(item)

    with get_context("fork").Pool(len(os.sched_getaffinity(0))) as pool:
        pool.map(task, items, len(items) // 256 + 1)
