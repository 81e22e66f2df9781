"""Tell the formats of annotations apart."""

import json
from pathlib import Path
from typing import Any

from gpucurve.core.errors import ImageError, damaged
from gpucurve.formats.polygons import coco, geojson, labelme, yolo
from gpucurve.formats.polygons.shapes import Annotation

ENDINGS = (".json", ".geojson", ".txt")


def read_annotations(path: str, expects_results: bool = False) -> Annotation | dict[str, Any]:
    """The shapes of one image, or a COCO document of many."""
    if path.lower().endswith(".txt"):
        return yolo.annotation(Path(path).read_bytes())
    try:
        document = json.loads(Path(path).read_bytes(), object_hook=coco.compact)
    except (ValueError, RecursionError) as error:
        raise damaged(error) from error
    match document:
        case {"shapes": list()}:
            return labelme.annotation(document)
        case [{"image_id": _}, *_]:
            return {"annotations": document}
        case [] if expects_results:
            return {"annotations": []}
        case {"annotations": list()} | {"images": list()}:
            return dict(document)
        case {"type": _} | {"features": list()} | [{"type": _}, *_] | []:
            return geojson.annotation(document)
    raise ImageError("this JSON is not COCO's, labelme's or GeoJSON")
