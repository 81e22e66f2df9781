"""Results as named columns, each computed by one small function and only if it is asked for."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from functools import cached_property
from typing import Any, Self


class Table(tuple[Any, ...]):
    """Columns by name. It is used as a named tuple is, whichever columns it has.

    >>> table = Table({"area": [4, 9], "holes": [0, 1]})
    >>> area, holes = table
    >>> table.holes, table._asdict()
    ([0, 1], {'area': [4, 9], 'holes': [0, 1]})
    """

    _fields: tuple[str, ...]

    def __new__(cls, columns: Mapping[str, Any]) -> Self:
        table = super().__new__(cls, columns.values())
        # As attributes of its own, so that a column `count` or `index` hides the tuple's method.
        vars(table).update(columns, _fields=tuple(columns))
        return table

    def __getattr__(self, name: str) -> Any:
        fields = vars(self).get("_fields", ())
        raise AttributeError(f"there is no column {name!r}, only {', '.join(fields)}")

    def __repr__(self) -> str:
        columns = (f"{name}={values!r}" for name, values in self._asdict().items())
        return f"Table({', '.join(columns)})"

    def __reduce__(self) -> tuple[Any, ...]:
        return Table, (self._asdict(),)

    def _asdict(self) -> dict[str, Any]:
        return dict(zip(self._fields, self, strict=True))

    def _replace(self, **columns: Any) -> Table:
        return Table(self._asdict() | columns)

    def _make(self, columns: Iterable[Any]) -> Table:
        return Table(dict(zip(self._fields, columns, strict=True)))

    def map(self, change: Callable[[Any], Any]) -> Table:
        """With each column changed. One that is None, as it was not asked for, stays None."""
        return self._make(None if each is None else change(each) for each in self)


class column(cached_property[Any]):
    """Makes a method of `Columns` a column, which other columns may use as well."""


class Columns:
    """What a table is computed from. A new column is one method.

    >>> class Square(Columns):
    ...     side = 3
    ...
    ...     @column
    ...     def area(self):
    ...         return self.side**2
    ...
    ...     @column
    ...     def volume(self):
    ...         return self.area * self.side
    >>> Square.names(), Square().table(["volume"])
    (('area', 'volume'), Table(volume=27))
    """

    @classmethod
    def names(cls) -> tuple[str, ...]:
        """In the order in which they are written, those of base classes first."""
        members = [each for base in reversed(cls.__mro__) for each in vars(base).items()]
        return tuple(dict.fromkeys(name for name, each in members if isinstance(each, column)))

    def table(self, names: Iterable[str]) -> Table:
        return Table({name: getattr(self, name) for name in names})
