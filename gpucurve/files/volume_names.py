from gpucurve.formats.names import is_image_name as is_image_name
from gpucurve.formats.names import is_volume_name as is_volume_name
from gpucurve.formats.names import volume_stem as volume_stem
