"""What one would write without gpucurve, one image a call, and as whole scripts.

    python peers.py NAME INPUT [OUTPUT]

Each function imports only its own library, so that a script's start-up is fair.
"""

import os
import sys

import numpy as np


def contours(image):
    """Objects and holes."""
    import cv2

    _, tree = cv2.findContours(image, cv2.RETR_CCOMP, cv2.CHAIN_APPROX_SIMPLE)
    if tree is None:
        return 0, 0
    holes = int(np.count_nonzero(tree[0, :, 3] >= 0))
    return tree.shape[1] - holes, holes


def labelled(image):
    """Objects and holes, which is quicker than contours on noise."""
    import cv2

    objects = cv2.connectedComponents(image, connectivity=8)[0] - 1
    return objects, objects - histogram_euler(image)


def histogram(image):
    import cv2

    on = cv2.threshold(cv2.copyMakeBorder(image, 0, 1, 0, 1, cv2.BORDER_CONSTANT), 0, 1, 0)[1]
    weights = np.array([[8, 4], [2, 1]], np.float32)
    codes = cv2.filter2D(on, -1, weights, anchor=(1, 1), borderType=cv2.BORDER_CONSTANT)
    return cv2.calcHist([codes], [0], None, [16], [0, 16]).ravel().astype(np.int64)


def histogram_euler(image):
    bins = histogram(image)
    return int(bins[0b1000] - bins[0b1110] - bins[0b0110])


def contours_euler(image):
    objects, holes = contours(image)
    return objects - holes


def skimage_euler(image):
    from skimage.measure import euler_number

    return int(euler_number(image > 0, image.ndim))


def flood_fill(image):
    import cv2

    padded = cv2.copyMakeBorder(image, 1, 1, 1, 1, cv2.BORDER_CONSTANT)
    cv2.floodFill(padded, None, (0, 0), 254)
    return padded[1:-1, 1:-1] != 254


def voids_fill(image):
    import fill_voids

    return fill_voids.fill(image > 0, in_place=True)


def scipy_fill(image):
    from scipy import ndimage

    return ndimage.binary_fill_holes(image)


def measure(image, count=contours):
    """Objects, holes, Euler number, area and Crofton perimeter."""
    objects, holes = count(image)
    bins = histogram(image)
    corners = bins[[1, 2, 4, 8, 7, 11, 13, 14]].sum() * (1 + 0.5**0.5)
    sides, diagonals = bins[[3, 5, 10, 12]].sum() * (1 + 2**0.5), 2 * bins[[6, 9]].sum()
    return (
        objects,
        holes,
        objects - holes,
        bins[1::2].sum(),
        (corners + sides + diagonals) * np.pi / 8,
    )


def measure_labelled(image):
    return measure(image, labelled)


def cc3d_counts(image):
    import cc3d

    objects = cc3d.connected_components(image > 0, connectivity=8, return_N=True)[1]
    return objects, objects - histogram_euler(image)


def compare(predicted, truth, count=contours):
    """The three errors, and Dice."""
    import cv2

    objects, holes = np.subtract(count(predicted), count(truth))
    total = cv2.countNonZero(predicted) + cv2.countNonZero(truth)
    dice = 2 * cv2.countNonZero(predicted & truth) / total if total else 1.0
    return abs(objects), abs(holes), abs(objects - holes), dice


def compare_labelled(predicted, truth):
    return compare(predicted, truth, labelled)


def jordan(image):
    import cv2

    cross = np.array([[0, 1, 0], [1, 8, 1], [0, 1, 0]], np.float32)
    sums = cv2.filter2D(image & 1, -1, cross, borderType=cv2.BORDER_CONSTANT)
    regular = np.count_nonzero(sums == 10) == np.count_nonzero(image) > 4
    return int(regular and cv2.connectedComponents(image, connectivity=4)[0] == 2)


def _process(task):
    function, path, partner = task
    if function in (scipy_fill, skimage_euler):
        from PIL import Image

        result = function(np.asarray(Image.open(path).convert("L")))
        if partner:
            Image.fromarray(result).save(partner)
    else:
        import cv2

        cv2.setNumThreads(1)
        both = (path, partner) if function in (compare, compare_labelled) else (path,)
        images = [cv2.imread(each, cv2.IMREAD_GRAYSCALE) for each in both]
        if os.getenv("SOFT_MASKS"):
            images = [cv2.threshold(image, 127, 255, cv2.THRESH_BINARY)[1] for image in images]
        result = function(*images)
        if function is flood_fill:
            cv2.imwrite(partner, result.view(np.uint8), [cv2.IMWRITE_PNG_BILEVEL, 1])
    return f"{path},{'' if isinstance(result, np.ndarray) else np.ravel(result)[0]}"


def main(name, folder, partners=None):
    """Print each file's first result. A name that ends in _pool uses a process a core."""
    function, names = globals()[name.removesuffix("_pool")], sorted(os.listdir(folder))
    if name == "skimage_volume":
        return print(f"{folder},{function([os.path.join(folder, each) for each in names])}")
    if partners:
        os.makedirs(partners, exist_ok=True)
    tasks = [
        (function, os.path.join(folder, each), partners and os.path.join(partners, each))
        for each in names
    ]
    if not name.endswith("_pool"):
        return print(*map(_process, tasks), sep="\n")

    from multiprocessing import get_context

    # The first file loads the libraries, which the workers then inherit.
    print(_process(tasks[0]))
    with get_context("fork").Pool(len(os.sched_getaffinity(0))) as pool:
        return print(*pool.map(_process, tasks[1:], len(tasks) // 256 + 1), sep="\n")


def skimage_volume(paths):
    from PIL import Image

    return skimage_euler(np.stack([np.asarray(Image.open(path)) for path in paths]))


if __name__ == "__main__":
    main(*sys.argv[1:])
