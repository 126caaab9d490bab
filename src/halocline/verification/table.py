"""Scores as the rows of `scores.csv`."""

import csv
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np
import xarray as xr

from halocline.verification.headlines import OBSERVATION, parts
from halocline.verification.summary import ESTIMATE, METRICS

COLUMNS = (
    *("forecast", "reference", "region", "variable", "depth", "lead_days"),
    *("metric", "value", "low", "high", "units", "n"),
)

_UNITS = {name: metric.units for name, metric in METRICS.items() if name != "skill_ratio"}
_PAIRED_UNITS = {"days_gained": "days", "rmse_ratio": "1"}
_FORMULA_SIGNS = ("=", "+", "-", "@", "\t", "\r")


def write_csv(scores: xr.Dataset, path: Path) -> None:
    """One row for each score that exists: the plain scores first, then the paired ones."""
    names = [*_UNITS, *(f"{metric}_difference" for metric in _UNITS), *_PAIRED_UNITS]
    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow(COLUMNS)
        for part, prefix in zip(parts(scores), ("", OBSERVATION), strict=True):
            for name in names:
                if name in part:
                    writer.writerows(_rows(part, name, prefix))


def _rows(scores: xr.Dataset, name: str, prefix: str) -> Iterator[tuple[str, ...]]:
    exists = np.isfinite(scores[name].values)
    positions = dict(zip(scores[name].dims, np.nonzero(exists), strict=True))
    count, metric = int(exists.sum()), name.removesuffix("_difference")

    def labels(coordinate: str) -> list[str]:
        if (dim := scores[coordinate].dims[0]) not in positions:
            return [""] * count
        values = scores[coordinate].values
        texts = _numbers(values) if values.dtype.kind in "fi" else list(map(_as_text, values))
        return [texts[position] for position in positions[dim].tolist()]

    units = (_UNITS | _PAIRED_UNITS)[metric]
    return zip(
        *map(labels, ("forecast", "reference", "region")),
        *map(labels, ("group" if "group" in positions else "variable", "depth", "lead_days")),
        [prefix + metric] * count,
        *(_numbers(scores[name + suffix].values[exists].tolist()) for suffix in ESTIMATE),
        [units] * count if units else labels("units"),
        labels("n"),
        strict=True,
    )


def _numbers(values: Iterable[float]) -> list[str]:
    return [f"{value:.8g}".removesuffix("nan") for value in values]


def _as_text(label: str) -> str:
    """A spreadsheet would run text that begins like a formula; a leading apostrophe stops it."""
    return f"'{label}" if label.startswith(_FORMULA_SIGNS) else str(label)
