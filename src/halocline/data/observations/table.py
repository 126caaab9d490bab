"""The one table that holds observations of every kind."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from pandas.api.types import union_categoricals

from halocline.base import times
from halocline.base.times import Seconds
from halocline.data.layout import Mask
from halocline.grid.horizontal import Floats

Rows = Mask | NDArray[np.intp] | slice
Rejections = Counter[tuple[str, str]]
"""Numbers of rows, by variable and reason."""

NUMBERS = ("lat", "lon", "depth", "value", "error")
COLUMNS = ("time", "lat", "lon", "depth", "variable", "value", "error")


@dataclass(frozen=True, eq=False)
class Observations:
    """One row for each measured value, in the units that a store has for its variable."""

    time: Seconds
    lat: Floats
    lon: Floats
    depth: Floats
    """Metres, downwards; 0 for a surface variable."""
    variable: pd.Categorical
    """A store's name, such as `zos`, `tos`, `thetao` or `so`."""
    value: Floats
    error: Floats
    """The standard deviation, including what the model's cells cannot represent."""
    calendar: str = times.GREGORIAN
    rejected: Rejections = field(default_factory=Counter)
    """The rows that were dropped on the way here."""
    notes: Mapping[str, str] = field(default_factory=dict)
    """What went into the values, such as the mean surface. Outputs record it."""

    @classmethod
    def of(
        cls,
        variable: str | ArrayLike,
        *,
        time: ArrayLike,
        lat: ArrayLike,
        lon: ArrayLike,
        value: ArrayLike,
        error: ArrayLike,
        depth: ArrayLike = 0.0,
        calendar: str = times.GREGORIAN,
    ) -> Self:
        """A table from arrays that broadcast together."""
        names = pd.Categorical([variable] if isinstance(variable, str) else variable)
        arrays = np.broadcast_arrays(time, names.codes, lat, lon, depth, value, error)
        seconds, codes, *numbers = (array.ravel() for array in arrays)
        columns: dict[str, Any] = {
            name: array.astype(float) for name, array in zip(NUMBERS, numbers, strict=True)
        }
        return cls(
            time=seconds.astype(np.int64),
            variable=pd.Categorical.from_codes(codes, names.categories.astype(str)),
            calendar=calendar,
            **columns,
        )

    @classmethod
    def none(cls, calendar: str) -> Self:
        return cls.of([], time=[], lat=[], lon=[], value=[], error=[], calendar=calendar)

    @classmethod
    def concatenate(cls, parts: Sequence[Self]) -> Self:
        """Join one or more tables of one calendar. Their rejections add up."""
        numbers = {
            name: np.concatenate([getattr(part, name) for part in parts])
            for name in ("time", *NUMBERS)
        }
        return cls(
            **numbers,
            variable=union_categoricals([part.variable for part in parts], sort_categories=True),
            calendar=parts[0].calendar,
            rejected=sum((part.rejected for part in parts), Counter()),
            notes={key: note for part in parts for key, note in part.notes.items()},
        )

    def __len__(self) -> int:
        return len(self.time)

    def __getitem__(self, rows: Rows) -> Self:
        """Some rows. They start with no rejections, so that counts over parts add up."""
        columns: dict[str, Any] = {name: getattr(self, name)[rows] for name in COLUMNS}
        return replace(self, **columns, rejected=Counter())

    def keep(self, rows: Rows) -> Self:
        """Some rows that stand for the whole table, and so carry its rejections."""
        return replace(self[rows], rejected=self.rejected)

    def reject(self, bad: Mask, reason: str) -> Self:
        """The table without the `bad` rows, which are counted under `reason`."""
        return self.screen({reason: bad})

    def screen(self, failed: Mapping[str, Mask]) -> Self:
        """The rows that fail no check. Each other row is counted once, under its first reason."""
        good, rejected = np.ones(len(self), bool), self.rejected.copy()
        for reason, bad in failed.items():
            dropped = _counts(self.variable[good & bad])
            rejected.update({(name, reason): n for name, n in dropped.items()})
            good &= ~bad
        return self if good.all() else replace(self[good], rejected=rejected)

    def window(self, after: int, until: int) -> Self:
        """The rows in (after, until], by time. Only the first call reads the whole table."""
        order, sorted_times = self._by_time
        first, last = np.searchsorted(sorted_times, [after, until], side="right")
        return self[order[first:last]]

    def around(self, time: int, interval: int) -> Self:
        """The rows nearest to `time` on an axis with this interval. A tie goes to the earlier."""
        until = time + interval // 2
        return self.window(until - interval, until)

    def counts(self) -> dict[str, int]:
        """The number of rows of each variable that has any."""
        return _counts(self.variable)

    def reasons(self) -> Counter[str]:
        return by_reason(self.rejected)

    @cached_property
    def _by_time(self) -> tuple[NDArray[np.intp], Seconds]:
        order = np.argsort(self.time, kind="stable")
        return order, self.time[order]


def by_reason(rejected: Rejections) -> Counter[str]:
    """Summed over the variables."""
    return sum((Counter({why: n}) for (_, why), n in rejected.items()), Counter())


def describe_counts(counts: Mapping[str, int]) -> str:
    """Counts by variable or by reason, the largest first: `1,200 on land, 3 bad quality flag`."""
    return ", ".join(f"{n:,} {name}" for name, n in Counter(counts).most_common()) or "none"


def _counts(variable: pd.Categorical) -> dict[str, int]:
    return {str(name): int(n) for name, n in variable.value_counts().items() if n}
