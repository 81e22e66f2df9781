"""Every public name, which `gpucurve` offers as its own."""

from gpucurve.curves import generate as generate
from gpucurve.discovery import discover as discover
from gpucurve.errors import ImageError as ImageError
from gpucurve.formats.writing import write_mask as write_mask
from gpucurve.operations.clean import clean as clean
from gpucurve.operations.clean import clean_labels as clean_labels
from gpucurve.operations.compare import compare as compare
from gpucurve.operations.compare import compare_labels as compare_labels
from gpucurve.operations.euler import bit_quads as bit_quads
from gpucurve.operations.euler import euler_number as euler_number
from gpucurve.operations.instances import instances as instances
from gpucurve.operations.jordan import check as check
from gpucurve.operations.label import label as label
from gpucurve.operations.label import label_labels as label_labels
from gpucurve.operations.measure import measure as measure
from gpucurve.operations.measure import measure_labels as measure_labels
from gpucurve.operations.objects import objects as objects
from gpucurve.operations.objects import objects_labels as objects_labels
from gpucurve.operations.preview import preview as preview
from gpucurve.operations.segment import segment as segment
from gpucurve.operations.segment import segment_labels as segment_labels
from gpucurve.operations.volume import volume_euler_number as volume_euler_number
from gpucurve.operations.volume import volume_label_euler_numbers as volume_label_euler_numbers
from gpucurve.reading.api import read_labels as read_labels
from gpucurve.reading.api import read_mask as read_mask
from gpucurve.reading.many import read_masks as read_masks
