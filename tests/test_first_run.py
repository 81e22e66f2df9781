"""A machine's first run compiles no more than it needs, and says that it does."""

from pathlib import Path

import numpy as np
import pytest
from scipy import ndimage

from tests.commands import ENVIRONMENT, LARGE_JOB, copies, gpucurve

pytestmark = pytest.mark.usefixtures("here")
NOTICE = "compiling for this machine, which happens once"
AT_ONCE = "from gpucurve.core import numba_cache; numba_cache.NOTICED_SECONDS = 0\n"


def with_own_cache(*arguments, before):
    environment = ENVIRONMENT | {"NUMBA_CACHE_DIR": "cache"}
    return gpucurve(*arguments, "--workers", 2, before=before, env=environment)


def compiled():
    """The modules that have a loop in the cache."""
    return {path.name.partition(".")[0] for path in Path("cache").rglob("*.nbc")}


def test_a_few_files_need_no_codec_and_many_compile_it_once():
    copies("in", 20)
    first = with_own_cache("label", "in", before=AT_ONCE)
    assert first.err.count(NOTICE) == 1
    assert compiled() == {"components"}

    large = with_own_cache("euler", "in", before=AT_ONCE + LARGE_JOB)
    assert large.err.count(NOTICE) == 1
    loops = sorted(path.name.partition(".")[0] for path in Path("cache").glob("png*/*.nbc"))
    # A second copy of a loop would be one that the workers compiled for other types.
    assert loops == ["census", "chunks", "rule", "rule", "unfilter"]

    again = with_own_cache("euler", "in", before=AT_ONCE + LARGE_JOB)
    assert NOTICE not in again.err
    assert again.out == large.out

    # Only files of more than two levels need the rest.
    copies("soft", 4, ndimage.gaussian_filter(np.pad(np.full((30, 30), 255, np.uint8), 15), 2))
    assert with_own_cache("euler", "soft", before=LARGE_JOB).column("euler") == ["1"] * 4
    assert len(list(Path("cache").glob("png*/*.nbi"))) == len(loops) + 2
