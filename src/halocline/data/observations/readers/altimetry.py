"""Which variable of an altimeter's product gives the sea level, and over which mean surface."""

from typing import NamedTuple

from halocline.data.observations.kinds import ANOMALY
from halocline.data.observations.readers import common, labels
from halocline.data.observations.readers.common import Request
from halocline.data.sources.files import File

_ABSOLUTE = ("adt_filtered", "adt_unfiltered", "adt")


class SeaLevel(NamedTuple):
    name: str
    mean: str | None
    """The variable of the file that is to be added."""
    variable: str
    """Of the rows. It is still an anomaly if the mean surface comes from elsewhere."""
    notes: dict[str, str]


def dimensions(file: File) -> int:
    """Of the file's sea level; 0 if it has none."""
    name = common.named(file, *labels.ANOMALIES, *_ABSOLUTE)
    return file.dataset.variables[name].ndim if name else 0


def choose(file: File, request: Request) -> SeaLevel:
    """The anomaly if there is one, so that the user chooses its mean surface."""
    anomaly, absolute = common.named(file, *labels.ANOMALIES), common.named(file, *_ABSOLUTE)
    if anomaly and (mean := common.named(file, request.mean_surface or "")) not in (None, absolute):
        notes = {"mean_surface": f"{mean}, from the files of observations"}
        return SeaLevel(anomaly, mean, "zos", notes)
    # Gridded products have no mdt, but adt is the anomaly with it added.
    if absolute and (not anomaly or request.mean_surface in ("mdt", absolute)):
        notes = {"mean_surface": f"that within {absolute}, from the files of observations"}
        return SeaLevel(absolute, None, "zos", notes)
    return SeaLevel(str(anomaly), None, ANOMALY, {})
