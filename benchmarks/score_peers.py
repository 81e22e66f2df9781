"""What scores.py measures against. It runs in the peers' environment, and imports no gpucurve.

python score_peers.py matching PAIRS.npy       # the errors, and the median seconds for all pairs
python score_peers.py betti PREDICTED TRUTH    # Dice and Betti errors of two NIfTI files
python score_peers.py all PREDICTED TRUTH      # with clDice and HD95
python score_peers.py instances PAIR.npy       # instance scores, and each peer's seconds
python score_peers.py classes PREDICTED TRUTH  # two folders of class maps, with a process a core
python score_peers.py cells PREDICTED TRUTH    # the same for instances
python score_peers.py distances PAIR.npy Z,Y,X # each label's scores by MONAI, and the seconds
"""

import json
import os
import sys
from functools import partial
from importlib.util import find_spec
from multiprocessing import get_context
from pathlib import Path

import numpy as np
from harness import median_seconds

# StarDist and Cellpose hold several dense tables of all pairs, which is 3 GB each for 20,000 cells.
MOST_DENSE_CELLS = 5_000


def matching(path):
    """Betti-Matching-3D takes the low values for the foreground, which is 4- or 6-connected."""
    # The compiled module alone, since its package imports the libraries of every other loss.
    sys.path.append(str(Path(find_spec("topolosses").origin).parent / "losses/betti_matching/src"))
    import betti_matching

    levels = 1.0 - np.load(path)

    def errors():
        results = (betti_matching.compute_matching(*pair) for pair in levels)
        totals = (np.add(each.num_unmatched_input1, each.num_unmatched_input2) for each in results)
        return [total[[0, -1]].tolist() for total in totals]

    return {"errors": errors(), "seconds": median_seconds(errors)}


def betti_numbers(mask):
    """Of a mask with a margin of background."""
    import cc3d
    from skimage.measure import euler_number

    def count(voxels, conn):
        options = {"connectivity": conn, "binary_image": True, "return_N": True}
        return cc3d.connected_components(voxels, **options)[1]

    objects, cavities = count(mask, 26), count(~mask, 6) - 1
    return np.array([objects, objects + cavities - euler_number(mask, 3), cavities])


def volumes(paths, with_shapes):
    """Both masks are read as they are stored, and cropped before any work."""
    import nibabel

    images = list(map(nibabel.load, paths))
    masks = [np.asanyarray(image.dataobj).T != 0 for image in images]
    either = masks[0] | masks[1]
    flat = either.any(axis=0)
    used = map(np.flatnonzero, (either.any(axis=(1, 2)), flat.any(axis=1), flat.any(axis=0)))
    box = tuple(slice(each[0], each[-1] + 1) for each in used)
    predicted, truth = (np.pad(mask[box], 1) for mask in masks)

    errors = abs(betti_numbers(predicted) - betti_numbers(truth)).tolist()
    row = dict(zip(("objects_error", "tunnels_error", "cavities_error"), errors, strict=True))
    areas = np.count_nonzero(predicted) + np.count_nonzero(truth)
    row["dice"] = 2 * np.count_nonzero(predicted & truth) / areas
    if with_shapes:
        import torch
        from monai.metrics import compute_hausdorff_distance
        from skimage.morphology import skeletonize

        precision, recall = (
            truth[skeletonize(predicted)].mean(),
            predicted[skeletonize(truth)].mean(),
        )
        row["cldice"] = 2 * precision * recall / (precision + recall)
        spacing = [float(size) for size in reversed(images[0].header.get_zooms())]
        tensors = (torch.from_numpy(mask)[None, None] for mask in (predicted, truth))
        row["hd95"] = compute_hausdorff_distance(
            *tensors, include_background=True, percentile=95, spacing=spacing
        ).item()
    return row


def by_bincount(predicted, truth, sparse=False, holes=False):
    """The columns of `compare_instances`. Only the pairs that occur get an IoU."""
    count = int(truth.max()) + 1
    keys = predicted.astype(np.intp).ravel()
    keys *= count
    keys += truth.ravel()
    if sparse:
        # With many cells a table of all pairs is slow, so only the pairs that occur are counted.
        starts = np.flatnonzero(np.append(True, keys[1:] != keys[:-1]))
        keys, places = np.unique(keys[starts], return_inverse=True)
        shared = np.bincount(places, np.diff(starts, append=truth.size))
    else:
        table = np.bincount(keys)
        keys = np.flatnonzero(table != 0)
        shared = table[keys]
    ours, theirs = np.divmod(keys, count)
    our_sizes, their_sizes = np.bincount(ours, shared), np.bincount(theirs, shared)
    total = np.count_nonzero(our_sizes[1:]) + np.count_nonzero(their_sizes[1:])
    is_pair = (ours > 0) & (theirs > 0)
    shared, ours, theirs = shared[is_pair], ours[is_pair], theirs[is_pair]
    ious = shared / (our_sizes[ours] + their_sizes[theirs] - shared)
    # An object's two halves make one match.
    matches = np.flatnonzero(ious >= 0.5)
    for side in (ours, theirs):
        matches = matches[np.unique(side[matches], return_index=True)[1]]
    reached = (ious[matches] >= np.arange(10, 20)[:, None] / 20).sum(axis=1)
    row = {"matched": len(matches), "f1": 2 * len(matches) / total, "sq": ious[matches].mean()}
    row["ap"] = np.mean(reached / (total - reached))
    row["dice"] = 2 * shared.sum() / (our_sizes[1:].sum() + their_sizes[1:].sum())
    for name, holders, sizes in (
        ("splits", theirs, our_sizes[ours]),
        ("merges", ours, their_sizes[theirs]),
    ):
        row[name] = np.maximum(np.bincount(holders[2 * shared > sizes]) - 1, 0).sum()
    if holes and truth.ndim == 2:
        row["holes"], row["holes_truth"] = (counts(side != 0)[1] for side in (predicted, truth))
    return {name: float(value) for name, value in row.items()}


def counts(mask):
    """Objects and holes. Contours are quicker than labelling, whether by OpenCV or by cc3d."""
    from peers import contours

    return contours(mask.view(np.uint8))


def instances(path):
    """StarDist and Cellpose are timed at one threshold, and so give fewer columns than we do."""
    predicted, truth = np.load(path)
    peers = {"bincount": partial(by_bincount, predicted, truth)}
    peers["bincount of runs"] = partial(by_bincount, predicted, truth, sparse=True)
    scores = by_bincount(predicted, truth, holes=True)
    assert scores == peers["bincount of runs"](holes=True)
    with_holes = {name: median_seconds(partial(run, holes=True)) for name, run in peers.items()}
    if truth.max() <= MOST_DENSE_CELLS:
        from cellpose.metrics import average_precision
        from stardist.matching import matching

        peers["StarDist"] = lambda: matching(truth, predicted)
        peers["Cellpose"] = lambda: average_precision(truth, predicted, 0.5)
        found = matching(truth, predicted, [each / 20 for each in range(10, 20)])
        assert found[0].tp == scores["matched"] == peers["Cellpose"]()[1][0]
        names = {"missed": "fn", "extra": "fp", "f1": "f1", "sq": "mean_matched_score"}
        names["pq"] = "panoptic_quality"
        scores |= {ours: float(getattr(found[0], theirs)) for ours, theirs in names.items()}
        scores["ap"] = float(np.mean([each.accuracy for each in found]))
    seconds = {name: median_seconds(run) for name, run in peers.items()}
    return {"scores": scores, "seconds": seconds, "with holes": with_holes}


def cropped(predicted, truth):
    """Each label's two masks, within their box and a margin."""
    from scipy.ndimage import find_objects

    most = int(max(predicted.max(), truth.max()))
    boxes = zip(find_objects(predicted, most), find_objects(truth, most), strict=True)
    for label, both in enumerate(boxes, 1):
        if all(both):
            ends = zip(*both, strict=True)
            box = tuple(slice(min(a.start, b.start), max(a.stop, b.stop)) for a, b in ends)
            yield label, [np.pad(side[box] == label, 1) for side in (predicted, truth)]


def distances(path, spacing):
    """Each peer is timed on finding the distances once. The scores are by MONAI's own functions."""
    import surface_distance
    import torch
    from monai import metrics
    from monai.metrics.utils import get_edge_surface_distance

    torch.set_num_threads(1)
    pair, spacing, scores = np.load(path), list(map(float, spacing.split(","))), {}
    for label, masks in cropped(*pair):
        both, options = [torch.from_numpy(each)[None, None] for each in masks], {"spacing": spacing}
        options["include_background"] = True
        table = metrics.get_confusion_matrix(*(each.float() for each in both))
        found = {
            "dice": metrics.compute_dice(*both),
            "iou": metrics.compute_iou(*both),
            "precision": metrics.compute_confusion_matrix_metric("precision", table),
            "recall": metrics.compute_confusion_matrix_metric("recall", table),
            "hd95": metrics.compute_hausdorff_distance(*both, percentile=95, **options),
            "hd": metrics.compute_hausdorff_distance(*both, **options),
            "assd": metrics.compute_average_surface_distance(*both, symmetric=True, **options),
            "nsd": metrics.compute_surface_dice(*both, [1.0], **options),
        }
        scores[label] = {name: value.item() for name, value in found.items()}

    def by_monai():
        for _, masks in cropped(*pair):
            both = map(torch.from_numpy, masks)
            get_edge_surface_distance(*both, spacing=spacing, symmetric=True)

    def by_deepmind():
        for _, masks in cropped(*pair):
            surface_distance.compute_surface_distances(*masks, spacing)

    peers = {"MONAI": by_monai, "surface-distance": by_deepmind}
    return {"scores": scores, "seconds": {name: median_seconds(run) for name, run in peers.items()}}


def class_rows(paths):
    """Each class's errors and Dice. `calcHist` is quicker than `bincount` for bytes."""
    import cv2

    predicted, truth = (cv2.imread(path, cv2.IMREAD_UNCHANGED) for path in paths)
    count = int(max(predicted.max(), truth.max())) + 1
    table = cv2.calcHist([predicted, truth], [0, 1], None, [count] * 2, [0, count] * 2)
    totals, rows = (table.sum(0) + table.sum(1)).tolist(), []
    for label in range(1, count):
        if totals[label]:
            ours, theirs = (counts(side == label) for side in (predicted, truth))
            dice = 2 * float(table[label, label]) / totals[label]
            rows.append([abs(ours[0] - theirs[0]), abs(ours[1] - theirs[1]), dice])
    return rows


def cell_rows(paths):
    import cv2

    row = by_bincount(*(cv2.imread(path, cv2.IMREAD_UNCHANGED) for path in paths), holes=True)
    return [[row[name] for name in ("matched", "merges", "ap", "holes", "dice")]]


def in_a_pool(rows_of, *folders):
    import cv2

    cv2.setNumThreads(1)
    pairs = [[f"{each}/{name}" for each in folders] for name in sorted(os.listdir(folders[0]))]
    with get_context("fork").Pool(len(os.sched_getaffinity(0))) as pool:
        return [row for rows in pool.map(rows_of, pairs, len(pairs) // 256 + 1) for row in rows]


if __name__ == "__main__":
    task, *arguments = sys.argv[1:]
    tasks = {
        "matching": matching,
        "instances": instances,
        "distances": distances,
        "classes": partial(in_a_pool, class_rows),
        "cells": partial(in_a_pool, cell_rows),
    }
    result = tasks[task](*arguments) if task in tasks else volumes(arguments, task == "all")
    print(json.dumps(result))
