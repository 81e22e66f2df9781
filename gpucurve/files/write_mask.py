"""Write an array as a mask's file."""

import os

from gpucurve.core.bits import Bits
from gpucurve.files.atomic import new_run_id, write_whole
from gpucurve.formats.writing import encode_mask
from gpucurve.operations.arguments import Images, as_batch, require_choice


def write_mask(path: str | os.PathLike[str], mask: Images, *, bits: int = 1) -> None:
    """Write one mask as a PNG, whole or not at all, over any file of that name.

    Parameters
    ----------
    path
        A name that ends in .png. Its folder is made if it is missing.
    mask
        Shape (height, width), on either device. Non-zero becomes white.
    bits
        1 for a 1-bit file, or 8 for 0/255 grey.

    Examples
    --------
    >>> import tempfile, gpucurve
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     gpucurve.write_mask(f"{folder}/a.png", [[0, 7]])
    ...     gpucurve.read_mask(f"{folder}/a.png").tolist()
    [[False, True]]
    """
    require_choice("bits", bits, (1, 8))
    if not os.fspath(path).lower().endswith(".png"):
        raise ValueError(f"masks are written as PNG, so the name must end in .png, not {path}")
    with as_batch(mask, ndim=2) as batch:
        packed = batch.packed("mask")
        on_host = Bits(batch.backend.download(packed.words), packed.width)
    write_whole(os.fspath(path), encode_mask(on_host, bits, {"kind": "array"}), new_run_id())
