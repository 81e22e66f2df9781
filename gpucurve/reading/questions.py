"""What the files leave open, and the options that settle it."""

from typing import NamedTuple

from gpucurve.core.errors import ImageError


class Question(NamedTuple):
    cause: str
    remedy: str
    option: str
    # Of the file that shows the doubt, for the braces in `cause`.
    file: str = "it"
    values: str = ""

    def about(self, file: str, values: str) -> "Question":
        return self._replace(file=file or "it", values=values)

    def error(self) -> ImageError:
        return ImageError(self.cause, self.remedy, self.option, file=self.file, values=self.values)


WHICH_SIDE = Question(
    "the images are white all round or for the most part, so they may be black shapes, open "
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
    "pass --threshold (`gpucurve sweep` tries them all), or for label maps --per-label",
    "--threshold",
)
TOO_FAINT = NOT_A_MASK._replace(
    cause="the images are soft, and never reach three quarters of full scale",
    remedy=NOT_A_MASK.remedy + "; for a dark shape on grey, pass --foreground dark",
)
BLURRED_CLASSES = Question(
    "the images look like classes that lossy compression has blurred",
    "pass --label '#rrggbb' with --tolerance, or --threshold for one mask of them all",
    "--threshold",
)
SOFT_OR_LABELS = Question(
    "its whole numbers may be soft values, or labels ({values})",
    "pass --threshold, or --per-label",
    "--threshold",
)
NOT_LABELS = Question(
    "it looks like a photograph or a soft mask, and --per-label needs labels",
    "read it without --per-label, or if these are labels add --foreground nonzero",
    "--per-label",
)
FRACTIONS = Question(
    "its values are not whole numbers, and --per-label needs labels",
    "read it without --per-label, or in compare --group",
    "--per-label",
)
LOSSY_PER_LABEL = FRACTIONS._replace(
    cause="lossy compression blurs labels into other values, and --per-label needs labels"
)
ONLY_ALPHA = FRACTIONS._replace(cause="only its alpha shows anything, and --per-label needs labels")
# Commands that cannot take each label alone ask, as these do.
UNFORESEEN_LABELS = Question(
    "it is a label map ({values}) among masks, so the rows have no column for its labels",
    "pass --per-label, or --merge-labels to take it as one mask",
    "--per-label",
)
NEEDS_ONE_MASK = Question(
    "it is a label map ({values}), and bit-quads are counted in one mask",
    "pass --label for the labels that you want, or --merge-labels for all",
    "--label",
)
NO_BACKGROUND = Question(
    "the images look like label maps with no 0 or black for the background "
    "(void aside, {file} has {values})",
    "pass --per-label to take them all, or pick some, as with --label 2 or --label '#rrggbb'",
    "--label",
)
ONE_COLOUR = Question(
    "it has one colour, which is neither black nor white",
    "pass --threshold, or --label with the foreground's colour",
    "--threshold",
)
UNDECLARED_VOID = Question(
    "255 stands among small labels, so it may mean void ({file} has {values})",
    "pass --ignore 255 if it does, --label 255 if it alone is foreground, or --ignore none",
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
