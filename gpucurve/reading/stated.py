"""What an output's mark says about reading it, so that it needs no option and no guess."""

import json
from functools import lru_cache
from typing import NamedTuple


class Stated(NamedTuple):
    # "light" or "dark" for a mask, or "labels".
    name: str
    # The stored samples of the background.
    off: tuple[float, ...]
    # As `ReadingOptions.ignore`.
    ignore: tuple[float | str, ...]

    def text(self) -> str:
        return json.dumps(self, separators=(",", ":"))


@lru_cache
def stated_in(text: str) -> Stated | None:
    """From a form's `read_as`. What another version or program wrote there counts as nothing."""
    try:
        name, off, ignore = json.loads(text)
        return Stated(str(name), tuple(map(float, off)), tuple(ignore))
    except (ValueError, TypeError):
        return None
