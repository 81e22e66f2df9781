"""GeoJSON, as QuPath and GIS tools write and read it."""

import re
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from gpucurve.core.errors import ImageError
from gpucurve.formats.polygons.canvas import Canvas
from gpucurve.formats.polygons.shapes import Annotation, Shape, each_geometry, reading, whole_number
from gpucurve.operations.polygons.rasterize import Cover, as_ring
from gpucurve.operations.polygons.rings import Polygon, Rings

UNCLASSIFIED = "unclassified"
_WITHOUT_AREA = ("Point", "MultiPoint", "LineString", "MultiLineString")


def annotation(document: Any) -> Annotation:
    """From a collection, a list of features, one feature or a bare geometry."""
    features = document if isinstance(document, list) else document.get("features", [document])
    shapes, planes = [], set()
    with reading("the file"):
        for index, feature in enumerate(features, 1):
            with reading(place := f"feature {index}"):
                geometry = feature["geometry"] if feature["type"] == "Feature" else feature
                if polygons := list(_polygons(geometry)):
                    shapes.append(Shape(place, *_class(feature.get("properties") or {}), polygons))
                    plane = geometry.get("plane", {})
                    planes.add((plane.get("z", 0), plane.get("t", 0)))
    if len(planes) > 1:
        raise ImageError("its shapes lie in several planes", "export each z and t to its own file")
    return Annotation("geojson", shapes, _draw, left_out=len(features) - len(shapes))


def _polygons(geometry: dict[str, Any] | None) -> Iterator[Any]:
    if geometry is None or geometry["type"] in _WITHOUT_AREA:
        return
    if geometry["type"] == "GeometryCollection":
        for each in geometry["geometries"]:
            yield from _polygons(each)
    elif geometry["type"] == "MultiPolygon":
        yield from geometry["coordinates"]
    elif geometry["type"] == "Polygon":
        yield geometry["coordinates"]
    else:
        raise ValueError(f"{geometry['type']!r} is no type of geometry")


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


def _draw(shapes: list[Shape], canvas: Canvas) -> tuple[Cover, Rings]:
    def as_polygons(polygons: list[Any]) -> list[Polygon]:
        return [[as_ring(ring) for ring in polygon if ring] for polygon in polygons]

    rings = Rings.of(each_geometry(shapes, as_polygons))
    if canvas.to_map is not None:
        from_origin = rings.vertices - canvas.to_map[:, 2]
        rings = rings._replace(vertices=from_origin @ np.linalg.inv(canvas.to_map[:, :2]).T)
    return Cover.inside(rings, canvas.height, canvas.width), rings


def collection(
    rings: Rings, labels: Sequence[int | str], areas: Sequence[int], canvas: Canvas
) -> dict[str, Any]:
    """A feature for each owner of the rings. The coordinates are arrays."""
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
    numbers = range(1, len(areas) + 1)
    features = map(_feature, numbers, labels, areas, rings.polygons(len(areas)))
    return document | {"features": list(features)}


def _feature(number: int, label: int | str, area: int, polygons: list[Any]) -> dict[str, Any]:
    geometry = {"type": "Polygon", "coordinates": polygons[0]}
    if len(polygons) > 1:
        geometry = {"type": "MultiPolygon", "coordinates": polygons}
    properties = {"object": number, "label": label, "area": area}
    return {"type": "Feature", "properties": properties, "geometry": geometry}
