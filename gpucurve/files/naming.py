"""What an input's output is called."""

from typing import NamedTuple

from gpucurve.files.finding import stem_of
from gpucurve.formats.names import output_ending, volume_stem


class Naming(NamedTuple):
    in_3d: bool
    # Whether there may be values that the usual format cannot hold.
    may_need_tiff: bool
    # Of every output, where they are not of their inputs' kind.
    ending: str = ""

    def stem(self, name: str) -> str:
        return volume_stem(name) if self.in_3d else stem_of(name)

    def outputs(self, name: str) -> list[str]:
        """The usual name first, and then any other that the output may get."""
        stem = self.stem(name)
        if self.ending:
            return [stem + self.ending]
        if not self.in_3d:
            is_tiff = not name.endswith(".png")
            return (
                [stem + ".png", stem + ".tif"] if self.may_need_tiff or is_tiff else [stem + ".png"]
            )
        usual = stem + output_ending(name)
        return [usual, usual + ".nrrd"]

    def previews(self, name: str) -> list[str]:
        return [self.stem(name) + ".png"]
