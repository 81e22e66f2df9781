"""GeoJSON, as QuPath and GIS tools write and read it."""

import re
from collections.abc import Sequence
from itertools import count
from typing import Any

import numpy as np

from gpucurve.core.errors import ImageError
from gpucurve.formats.polygons.shapes import (
    Annotation,
    Canvas,
    Shape,
    reading,
    to_json,
    whole_number,
)
from gpucurve.operations.polygons.rasterize import Cover, polygons_of
from gpucurve.operations.polygons.rings import Rings

UNCLASSIFIED = "unclassified"
_FEATURE = b'{"type":"Feature","properties":{"object":%d,"label":%b,"area":%d},"geometry":'
_POLYGON = _FEATURE + b'{"type":"Polygon","coordinates":[[[%b]]]}}'
_MULTIPOLYGON = _FEATURE + b'{"type":"MultiPolygon","coordinates":[[[[%b]]]]}}'


def annotation(document: Any) -> Annotation:
    """From a collection, a list of features, one feature or a bare geometry."""
    features = document if isinstance(document, list) else document.get("features", [document])
    shapes, planes = [], set()
    with reading("the file"):
        for index, feature in enumerate(features, 1):
            with reading(place := f"feature {index}"):
                geometry = feature["geometry"] if feature["type"] == "Feature" else feature
                if geometry is not None:
                    shapes.append(Shape(place, *_class(feature.get("properties") or {}), geometry))
                    plane = geometry.get("plane", {})
                    planes.add((plane.get("z", 0), plane.get("t", 0)))
    if len(planes) > 1:
        raise ImageError("its shapes lie in several planes", "export each z and t to its own file")
    crs = document.get("crs") if isinstance(document, dict) else None
    return Annotation("geojson", shapes, _draw, epsg=_epsg_in(str(crs)))


def _epsg_in(crs: str) -> int | None:
    """Such as EPSG:32633, urn:ogc:def:crs:EPSG:6.6:32633, or a link that ends in EPSG/0/32633."""
    found = re.search(r"EPSG(?:[:/][0-9.]*)?(?:[:/]|'.*'code': '?)([0-9]{4,9})", crs, re.I)
    return int(found[1]) if found else 4326 if "CRS84" in crs else None


def _class(properties: dict[str, Any]) -> tuple[str, int | None]:
    # A class that was given in QuPath is newer than the label that it was imported with.
    given = (properties.get(key) for key in ("classification", "label", "class"))
    name = next((each for each in given if each not in (None, "")), UNCLASSIFIED)
    if isinstance(name, dict):
        name = name.get("name") or ": ".join(name["names"])
    if isinstance(name, str):
        # A GIS stores what is typed into a new field as text.
        return name, int(name) if re.fullmatch("[1-9][0-9]{0,8}", name) else None
    return str(whole_number(name)), whole_number(name)


def _draw(geometries: list[Any], canvas: Canvas) -> tuple[Cover, Rings]:
    rings, y_is_up = Rings.of(list(map(polygons_of, geometries))), False
    if canvas.to_map is not None:
        axes, origin = canvas.to_map[:, :2], canvas.to_map[:, 2]
        rings = rings._replace(vertices=(rings.vertices - origin) @ np.linalg.inv(axes).T)
        y_is_up = np.linalg.det(axes) < 0
    return Cover.inside(rings, canvas.height, canvas.width, y_is_up), rings


def collection(
    rings: Rings, labels: Sequence[int | str], areas: Sequence[int], canvas: Canvas
) -> list[bytes]:
    """The text of a feature for each owner of the rings, without the closing brace."""
    document: dict[str, Any] = {"type": "FeatureCollection"}
    if canvas.to_map is not None:
        vertices, starts, (x, y) = rings.vertices, rings.starts, canvas.to_map[:, :2].T
        # Rims lead anticlockwise on the map, though its y may count up the image.
        if np.linalg.det([x, y]) < 0:
            sums = (starts[:-1] + starts[1:] - 1)[rings.ring_of_vertices()]
            vertices = vertices[sums - np.arange(len(vertices))]
        on_map = vertices[:, :1] * x + vertices[:, 1:] * y + canvas.to_map[:, 2]
        rings = rings._replace(vertices=on_map)
        # Without this member, readers take coordinates for degrees of WGS 84.
        if canvas.epsg not in (None, 4326):
            name = f"urn:ogc:def:crs:EPSG::{canvas.epsg}"
            document["crs"] = {"type": "name", "properties": {"name": name}}
    is_split = (np.bincount(rings.owners, ~rings.is_hole) > 1).tolist()
    fields = zip(count(1), to_json(labels)[1:-1].split(b","), areas, _texts(rings))
    features = [(_MULTIPOLYGON if is_split[each[0] - 1] else _POLYGON) % each for each in fields]
    return [to_json(document)[:-1], b',"features":[', b",".join(features), b"]"]


def _texts(rings: Rings) -> list[bytes]:
    """Each owner's coordinates as JSON, without the brackets at either end.

    All numbers are written as one flat list, which is much the quickest. The comma after each point
    then gets a letter, for whether a Vertex, a Hole, a Polygon or an Owner begins there.
    """
    text = np.frombuffer(to_json(rings.vertices.ravel()), "S1")[1:-1].copy()
    after_points = np.flatnonzero(text.view(np.uint8) == ord(","))[1::2]
    text[after_points] = b"V"
    next_ring = np.where(np.diff(rings.owners), b"O", np.where(rings.is_hole[1:], b"H", b"P"))
    text[after_points[rings.starts[1:-1] - 1]] = next_ring
    marked = text.tobytes().replace(b"H", b"]],[[").replace(b"P", b"]]],[[[")
    return marked.replace(b"V", b"],[").split(b"O")
