"""Where each input's output goes, and which outputs must not be written."""

import os
from collections import Counter, defaultdict
from collections.abc import Sequence

from gpucurve.files.finding import Group, Identity, identity, stem_of


def output_name(name: str) -> str:
    return stem_of(name) + ".png"


class Inputs:
    """Tells whether writing a path would replace an input, however the input was reached."""

    def __init__(self, groups: Sequence[Group]) -> None:
        self._names: dict[Identity | None, list[list[str]]] = defaultdict(list)
        self._folded: dict[Identity | None, set[str]] = {}
        for group in groups:
            self._names[identity(group.folder)].append(group.names)
            for link in group.links:
                folder, name = os.path.split(os.path.realpath(group.folder + link))
                self._names[identity(folder)].append([name])

    def names_in(self, folder: str) -> set[str]:
        """Without case, as some file systems ignore it."""
        key = identity(folder)
        if key is None or key not in self._names:
            return set()
        if key not in self._folded:
            self._folded[key] = {name.casefold() for names in self._names[key] for name in names}
        return self._folded[key]

    def __contains__(self, path: str) -> bool:
        folder, name = os.path.split(path)
        return name.casefold() in self.names_in(folder) and os.path.lexists(path)


def refusals(groups: Sequence[Group], roots: Sequence[str]) -> dict[str, str]:
    """Why an input must be left out, by its path, if it is to have an output under each root."""
    inputs = Inputs(groups)
    refused: dict[str, str] = {}
    by_folder: dict[str, list[Group]] = defaultdict(list)
    for group in groups:
        if not group.error:
            by_folder[group.relative].append(group)

    for relative, members in by_folder.items():
        for root in roots:
            folder = os.path.join(root, relative)
            if inputs.names_in(folder):
                refused |= {
                    group.folder + name: f"its output would replace the input {target}"
                    for group in members
                    for name in group.names
                    if (target := folder + output_name(name)) in inputs
                }
        # Names in one folder that all end in .png differ already.
        if len(members) > 1 or not all(name.endswith(".png") for name in members[0].names):
            stems = Counter(stem_of(name) for group in members for name in group.names)
            refused |= {
                group.folder + name: f"another input also maps to {relative}{output_name(name)}"
                for group in members
                for name in group.names
                if stems[stem_of(name)] > 1
            }
    return refused
