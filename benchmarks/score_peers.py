"""What scores.py measures against. It runs in the peers' environment, and imports no gpucurve.

python score_peers.py matching PAIRS.npy       # the errors, and the median seconds for all pairs
python score_peers.py betti PREDICTED TRUTH    # Dice and Betti errors of two NIfTI files
python score_peers.py all PREDICTED TRUTH      # with clDice and HD95
"""

import json
import sys
from importlib.util import find_spec
from pathlib import Path

import numpy as np


def matching(path):
    """Betti-Matching-3D takes the low values for the foreground, which is 4- or 6-connected."""
    from harness import median_seconds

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


if __name__ == "__main__":
    task, *files = sys.argv[1:]
    print(json.dumps(matching(*files) if task == "matching" else volumes(files, task == "all")))
