"""Closed curves as polygons: from pixels, and to pixels."""
