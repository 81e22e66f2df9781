"""Annotations as COCO, labelme, GeoJSON and YOLO store them, each with its own tool's pixels."""
