"""What the files leave open, and the options that settle it."""

from typing import NamedTuple

from gpucurve.core.errors import ImageError


class Question(NamedTuple):
    cause: str
    remedy: str
    option: str

    def error(self) -> ImageError:
        return ImageError(*self)


WHICH_SIDE = Question(
    "the images are white all round or nearly all over, so they may be black shapes, open "
    "outlines (which segment closes with --close-gaps) or masks with holes",
    "pass --foreground dark or --foreground light",
    "--foreground",
)
BLACK_AMONG_DRAWINGS = WHICH_SIDE._replace(cause="it is mostly black, among drawings on white")
ALPHA_OR_PICTURE = Question(
    "it has both transparency and a picture on black",
    "pass --foreground alpha, light or dark",
    "--foreground",
)
NO_ALPHA = Question(
    "it has no alpha channel, which --foreground alpha needs",
    "pass --foreground light or dark",
    "--foreground",
)
NOT_A_MASK = Question(
    "the images have many levels, and are not clearly masks",
    "pass --threshold (`gpucurve sweep` tries them all), or for label maps --foreground nonzero",
    "--threshold",
)
TOO_FAINT = NOT_A_MASK._replace(
    cause="the images are soft, and never reach three quarters of full scale"
)
NO_BACKGROUND = Question(
    "the images look like label maps with no 0 or black for the background",
    "pass --label for each one that you want, as a number or a colour: --label '#rrggbb'",
    "--label",
)
ONE_COLOUR = Question(
    "it has one colour, which is neither black nor white",
    "pass --threshold, or --label with the foreground's colour",
    "--threshold",
)
UNDECLARED_VOID = Question(
    "255 stands among small labels, so it may mean void",
    "pass --ignore 255 if it does, or --ignore none",
    "--ignore",
)
LOSSY_LABEL = Question(
    "lossy compression blurs a label into other values",
    "pass --label '#rrggbb' with --tolerance, or --threshold",
    "--tolerance",
)
NUMBER_FOR_COLOUR = Question(
    "--label is a number, but the labels of this file are colours",
    "pass --label '#rrggbb'",
    "--label",
)
