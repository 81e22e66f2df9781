"""Every public name, which `gpucurve` offers as its own."""

from gpucurve.core.errors import ImageError as ImageError
from gpucurve.curves import generate as generate
from gpucurve.discovery import discover as discover
from gpucurve.files.write_mask import write_mask as write_mask
from gpucurve.operations.fill.instances import instances as instances
from gpucurve.operations.fill.jordan import check as check
from gpucurve.operations.fill.segment import segment as segment
from gpucurve.operations.fill.segment import segment_labels as segment_labels
from gpucurve.operations.objects.clean import clean as clean
from gpucurve.operations.objects.clean import clean_labels as clean_labels
from gpucurve.operations.objects.euler import bit_quads as bit_quads
from gpucurve.operations.objects.euler import euler_number as euler_number
from gpucurve.operations.objects.label import label as label
from gpucurve.operations.objects.label import label_labels as label_labels
from gpucurve.operations.objects.listing import objects as objects
from gpucurve.operations.objects.listing import objects_labels as objects_labels
from gpucurve.operations.objects.measure import measure as measure
from gpucurve.operations.objects.measure import measure_labels as measure_labels
from gpucurve.operations.polygons.outlines import outlines as outlines
from gpucurve.operations.polygons.outlines import outlines_labels as outlines_labels
from gpucurve.operations.polygons.rasterize import rasterize as rasterize
from gpucurve.operations.preview import preview as preview
from gpucurve.operations.scores.compare import compare as compare
from gpucurve.operations.scores.compare import compare_instances as compare_instances
from gpucurve.operations.scores.compare import compare_labels as compare_labels
from gpucurve.operations.scores.compare import match_instances as match_instances
from gpucurve.operations.volumes.euler import volume_euler_number as volume_euler_number
from gpucurve.operations.volumes.euler import (
    volume_label_euler_numbers as volume_label_euler_numbers,
)
from gpucurve.operations.volumes.euler_curve import euler_curve as euler_curve
from gpucurve.operations.volumes.measure_volume import measure_volume as measure_volume
from gpucurve.operations.volumes.measure_volume import (
    measure_volume_labels as measure_volume_labels,
)
from gpucurve.sources.read_many import read_masks as read_masks
from gpucurve.sources.read_one import read_labels as read_labels
from gpucurve.sources.read_one import read_mask as read_mask
from gpucurve.sources.read_one import read_volume as read_volume
