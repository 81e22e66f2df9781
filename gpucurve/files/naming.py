"""What an input's output is called."""

from typing import NamedTuple

from gpucurve.formats.names import ONLY_VOLUMES, ends_in, output_ending, stem_of, volume_stem


class Naming(NamedTuple):
    # The inputs are found as volumes are, even if they are one slice each.
    in_3d: bool
    # Whether there may be values that the usual format cannot hold.
    may_need_tiff: bool
    # The ending of all outputs, if they are not images or volumes, such as ".geojson".
    ending: str = ""

    def stem(self, name: str) -> str:
        return volume_stem(name) if self.in_3d else stem_of(name)

    def outputs(self, name: str) -> list[str]:
        """The usual name first, and then any other that the output may get."""
        stem = self.stem(name)
        if self.ending:
            return [stem + self.ending]
        if not self.in_3d and (name.endswith(".png") or not ends_in(name, ONLY_VOLUMES)):
            # A TIFF may have a calibration to keep.
            is_png = name.endswith(".png") and not self.may_need_tiff
            return [stem + ".png"] if is_png else [stem + ".png", stem + ".tif"]
        usual = stem + output_ending(name)
        return [usual, usual + ".nrrd"]

    def previews(self, name: str) -> list[str]:
        return [self.stem(name) + ".png"]
