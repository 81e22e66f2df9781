"""What `compare` returns. Errors are absolute differences, and a score not asked for is None."""

from typing import NamedTuple, TypeAlias

from gpucurve.core.arrays import Array


class Comparison(NamedTuple):
    """Of images."""

    objects: Array
    objects_truth: Array
    holes: Array
    holes_truth: Array
    objects_error: Array
    holes_error: Array
    euler_error: Array
    dice: Array


class ScoredComparison(NamedTuple):
    """Of images, with further `scores`."""

    objects: Array
    objects_truth: Array
    holes: Array
    holes_truth: Array
    objects_error: Array
    holes_error: Array
    euler_error: Array
    dice: Array
    objects_matching_error: Array | None = None
    holes_matching_error: Array | None = None
    cldice: Array | None = None
    hd95: Array | None = None


class VolumeComparison(NamedTuple):
    """Of volumes."""

    objects: Array
    objects_truth: Array
    tunnels: Array
    tunnels_truth: Array
    cavities: Array
    cavities_truth: Array
    objects_error: Array
    tunnels_error: Array
    cavities_error: Array
    euler_error: Array
    dice: Array
    objects_matching_error: Array | None = None
    cavities_matching_error: Array | None = None
    cldice: Array | None = None
    hd95: Array | None = None


AnyComparison: TypeAlias = Comparison | ScoredComparison | VolumeComparison
