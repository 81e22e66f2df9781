"""What one would write with OpenCV, one uint8 image a call. Non-zero is foreground."""

import cv2
import numpy as np

MIN_SIZE = 50
# One bit a pixel, unfiltered. OpenCV's default is already zlib's quickest level and strategy.
BILEVEL = (cv2.IMWRITE_PNG_BILEVEL, 1, cv2.IMWRITE_PNG_FILTER, cv2.IMWRITE_PNG_FILTER_NONE)
QUAD_WEIGHTS = np.array([[8, 4], [2, 1]], np.float32)
CROSS = np.array([[0, 1, 0], [1, 8, 1], [0, 1, 0]], np.float32)
# Crofton's perimeter, for each bit-quad.
CROFTON = np.zeros(16)
CROFTON[[1, 2, 4, 8, 7, 11, 13, 14]] = (1 + 0.5**0.5) * np.pi / 8
CROFTON[[3, 5, 10, 12]] = (1 + 2**0.5) * np.pi / 8
CROFTON[[6, 9]] = 2 * np.pi / 8
# What flood_fill paints the outside with. No image may hold it.
OUTSIDE = 254


def contours(image):
    """Objects and holes."""
    _, tree = cv2.findContours(image, cv2.RETR_CCOMP, cv2.CHAIN_APPROX_SIMPLE)
    if tree is None:
        return 0, 0
    holes = int(np.count_nonzero(tree[0, :, 3] >= 0))
    return tree.shape[1] - holes, holes


def labelled(image):
    """Objects and holes, which is quicker than contours on noise."""
    objects = cv2.connectedComponents(image, connectivity=8)[0] - 1
    return objects, objects - cells_euler(image)


def histogram(image):
    on = cv2.threshold(cv2.copyMakeBorder(image, 0, 1, 0, 1, cv2.BORDER_CONSTANT), 0, 1, 0)[1]
    codes = cv2.filter2D(on, -1, QUAD_WEIGHTS, anchor=(1, 1), borderType=cv2.BORDER_CONSTANT)
    return cv2.calcHist([codes], [0], None, [16], [0, 16]).ravel().astype(np.int64)


def histogram_euler(image):
    bins = histogram(image)
    return int(bins[0b1000] - bins[0b1110] - bins[0b0110])


def _cells(image):
    """The greatest pixel at each corner, and at each edge of the two directions."""
    padded = cv2.copyMakeBorder(image, 1, 1, 1, 1, cv2.BORDER_CONSTANT)
    across = cv2.max(padded[:, 1:], padded[:, :-1])
    return cv2.max(across[1:], across[:-1]), across, cv2.max(padded[1:], padded[:-1])


def cells_euler(image):
    """Corners minus edges plus pixels, which takes the same time on any image."""
    corners, across, down = map(cv2.countNonZero, _cells(image))
    return corners - across - down + cv2.countNonZero(image)


def euler_curve(image):
    """The same count for each of the 256 thresholds, from four histograms."""
    corners, across, down, pixels = (
        cv2.calcHist([each], [0], None, [256], [0, 256]).ravel().astype(np.int64)
        for each in (*_cells(image), image)
    )
    at_level = corners - across - down + pixels
    return at_level.sum() - at_level.cumsum()


def contours_euler(image):
    objects, holes = contours(image)
    return objects - holes


def flood_fill(image):
    padded = cv2.copyMakeBorder(image, 1, 1, 1, 1, cv2.BORDER_CONSTANT)
    cv2.floodFill(padded, None, (0, 0), OUTSIDE)
    return padded[1:-1, 1:-1] != OUTSIDE


def measure(image, count=contours):
    """Objects, holes, Euler number, area and Crofton perimeter."""
    objects, holes = count(image)
    bins = histogram(image)
    return objects, holes, objects - holes, bins[1::2].sum(), bins @ CROFTON


def compare(predicted, truth, count=contours):
    """The three errors, and Dice."""
    objects, holes = np.subtract(count(predicted), count(truth))
    total = cv2.countNonZero(predicted) + cv2.countNonZero(truth)
    dice = 2 * cv2.countNonZero(predicted & truth) / total if total else 1.0
    return abs(objects), abs(holes), abs(objects - holes), dice


def jordan(image):
    sums = cv2.filter2D(image & 1, -1, CROSS, borderType=cv2.BORDER_CONSTANT)
    regular = np.count_nonzero(sums == 10) == np.count_nonzero(image) > 4
    return int(regular and cv2.connectedComponents(image, connectivity=4)[0] == 2)


def label(image, kind=cv2.CV_16U, algorithm=cv2.CCL_SPAGHETTI):
    return cv2.connectedComponentsWithAlgorithm(image, 8, kind, algorithm)[1]


def objects(image, kind=cv2.CV_16U, algorithm=cv2.CCL_SPAGHETTI):
    """Each object's area, box and centroid, which is less than we give."""
    found = cv2.connectedComponentsWithStatsWithAlgorithm(image, 8, kind, algorithm)
    return np.column_stack([found[2][1:, ::-1], found[3][1:]])


def clean(image, kind=cv2.CV_16U, algorithm=cv2.CCL_SPAGHETTI):
    count, labels, stats, _ = cv2.connectedComponentsWithStatsWithAlgorithm(
        image, 8, kind, algorithm
    )
    kept = np.zeros(max(count, 256), bool)
    kept[1:count] = stats[1:, cv2.CC_STAT_AREA] >= MIN_SIZE
    if count > 256:
        return kept.take(labels)
    return cv2.LUT(labels.astype(np.uint8), kept.view(np.uint8)).view(bool)


def objects_of_labels(labels):
    """As `objects`. cc3d is imported here, so that scripts for masks start without it."""
    import cc3d

    found = cc3d.statistics(cc3d.connected_components(labels, connectivity=8), True)
    return np.column_stack(
        [found[name][1:] for name in ("voxel_counts", "bounding_boxes", "centroids")]
    )


def clean_labels(labels):
    import cc3d

    numbers = cc3d.connected_components(labels, connectivity=8)
    sizes = cc3d.statistics(numbers, True)["voxel_counts"]
    return labels * (sizes >= MIN_SIZE).take(numbers)


def dust(labels):
    import cc3d

    return cc3d.dust(labels, MIN_SIZE, connectivity=8, in_place=True)


def regions(curves):
    """The enclosed regions' numbers, not yet grown through the strokes."""
    inside = flood_fill(curves) & (curves == 0)
    return cv2.connectedComponents(inside.view(np.uint8), connectivity=4, ltype=cv2.CV_16U)[1]


def even_odd(curves):
    """Paint the contours from the outside in. Every second hole on the way is inside."""
    outlines, tree = cv2.findContours(curves, cv2.RETR_TREE, cv2.CHAIN_APPROX_SIMPLE)
    depths, canvas = {-1: -1}, np.zeros_like(curves)
    for index, parent in enumerate(tree[0, :, 3].tolist() if outlines else ()):
        depths[index] = depths[parent] + 1
        if depths[index] % 2:
            cv2.drawContours(canvas, outlines, index, int(depths[index] % 4 == 1), cv2.FILLED)
    return (canvas | curves) != 0


def _read_nonzero(path):
    image = cv2.imread(path, cv2.IMREAD_UNCHANGED)
    return (image != 0 if image.ndim == 2 else image[..., :3].any(axis=2)).view(np.uint8)


def _read_without_cream(path):
    grey = cv2.imread(path, cv2.IMREAD_GRAYSCALE)
    return ((grey != 0) & (grey != 220)).view(np.uint8)


def _cut(level, side):
    return lambda path: cv2.threshold(cv2.imread(path, cv2.IMREAD_GRAYSCALE), level, 255, side)[1]


# Ways to read a file as a mask, the quickest first. A 16-bit file gives its high byte.
READERS = {
    "as it is": lambda path: cv2.imread(path, cv2.IMREAD_GRAYSCALE),
    "above 127": _cut(127, cv2.THRESH_BINARY),
    "up to 127": _cut(127, cv2.THRESH_BINARY_INV),
    "up to 191": _cut(191, cv2.THRESH_BINARY_INV),
    "non-zero": _read_nonzero,
    "without Pascal VOC's void": _read_without_cream,
    "alpha": lambda path: (cv2.imread(path, cv2.IMREAD_UNCHANGED)[..., -1] > 127).view(np.uint8),
    "labels": lambda path: cv2.imread(path, cv2.IMREAD_UNCHANGED),
}
