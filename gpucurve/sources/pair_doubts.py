"""What the readings of a prediction and its truth say against scoring them as they are."""

from gpucurve.batch.original import Original
from gpucurve.core.errors import ImageError
from gpucurve.reading.census import SMALL
from gpucurve.reading.options import ReadingOptions
from gpucurve.sources.label_matching import Values


def require_same_side(ours: Original, theirs: Original) -> None:
    # A mark leaves no doubt that its side is dark.
    is_marked = any(each.reading == "dark" and each.form.read_as for each in (ours, theirs))
    if _are_opposite(ours.reading, theirs.reading) and not is_marked:
        side = "dark" if theirs.reading.startswith("dark") else "light"
        raise ImageError(
            "it reads as {ours}, but its truth as {theirs}",
            f"pass --truth-foreground {side} if that is right, or --foreground light or "
            "--foreground dark to read both one way",
            "--foreground",
            ours=ours.reading,
            theirs=theirs.reading,
        )


def may_be_mask_for(prediction: Original, sought: Values, is_channel: bool = False) -> bool:
    """Whether it looks like a mask whose foreground is none of the labels that are sought.

    Small labels beside white, or the reverse, are far likelier a mask than a class that was missed.
    """
    numbers = [each for each in sought if not isinstance(each, str)]
    if not numbers or len(numbers) < len(sought) or prediction.form.palette:
        return False
    white, values = prediction.form.white or 255, {max(tone[:3]) for tone in prediction.few_values}
    if max(numbers) < min(SMALL, white):
        is_soft = prediction.may_be_soft or any(value % 1 for value in values)
        is_one_hot = is_channel and values == {0, 1} and 1 not in numbers
        return is_soft or is_one_hot or values - {0} in ({255}, {white})
    return numbers == [255] and values - {0} == {1}


def may_hide_the_truth(truth: Original, sought: Values, options: ReadingOptions) -> bool:
    """Whether it has just black and white, and no --ignore says that its white is no foreground."""
    values = {max(tone[:3]) for tone in truth.few_values} - {0}
    if options.ignore or values not in ({255}, {truth.form.white or 255}):
        return False
    return may_be_mask_for(truth, sought if options.per_label else options.labels)


def fit_as_they_are(ours: Original, theirs: Original, sought: Values) -> bool:
    """Whether two plain images of one size would be neither refused nor changed."""
    one, other = ours.form, theirs.form
    are_stored_alike = (one.is_colour, one.palette) == (other.is_colour, other.palette)
    if ours.background != theirs.background:
        return False
    # Numbers may be sought in colours, or the reverse.
    if any(isinstance(each, str) != theirs.as_colours for each in sought):
        are_stored_alike = False
    are_masks = not {ours.reading, theirs.reading} & {"labels", "index"}
    return (are_stored_alike or are_masks) and not _are_opposite(ours.reading, theirs.reading)


def _are_opposite(*readings: str) -> bool:
    return all(any(each.startswith(side) for each in readings) for side in ("light", "dark"))
