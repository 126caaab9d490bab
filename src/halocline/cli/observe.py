"""Arguments of `halocline observe`."""

from pathlib import Path

import halocline


def observe(
    store: Path,
    /,
    *,
    out: Path,
    period: str,
    types: str | None = None,
    seed: int = 0,
    every: str | None = None,
    set: tuple[str, ...] = (),
    overwrite: bool = False,
) -> None:
    """Sample a store with noise, as satellites and floats would, for a twin experiment.

    Parameters
    ----------
    store
        The ocean that stands for the truth.
    out
        The observations, ending in .nc or .csv.
    period
        Such as 2003-01-01/2003-06-29.
    types
        Among sst,ssh,argo. By default all that the store has the variables for.
    seed
        Fixes the clouds, the tracks, the floats and the noise.
    every
        The time between two sets of observations. By default a day.
    set
        KEY=VALUE changes `sst_share`, `sst_error`, `ssh_share`, `ssh_error`, `profiles`,
        `temperature_error` or `salinity_error`. Repeatable.
    overwrite
        Replace a finished file.
    """
    halocline.observe(**locals())
