"""Every command on a small made-up ocean, on ten times the cells, and on ten times the days.

    python benchmarks/every_command.py

Each runs in a fresh process on one thread, without compiling. The table gives the CPU seconds of
the whole command, those of its Python function alone, and the peak memory, each the least of three.
"""

import os
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

import matplotlib
import numpy as np
import oceans
import pandas as pd
import xarray as xr
import yaml
from scipy.ndimage import gaussian_filter

TIMED = """
import sys, time
import halocline
from halocline import cli

def timed(name, load=halocline.__getattr__):
    function = load(name)

    def call(*arguments, **options):
        global seconds
        began = time.process_time()
        result = function(*arguments, **options)
        seconds = time.process_time() - began
        return result

    return call

halocline.__getattr__ = timed
cli.main(sys.argv[1:])
# The kernel's own count of a child's peak starts from its parent's.
print(seconds, open("/proc/self/status").read().partition("VmHWM:")[2].split()[0])
"""
TYPICAL = {
    "zos": (0, 0.1, "m"),
    "thetao": (12, 1, "degC"),
    "so": (35, 0.1, "1e-3"),
    "uo": (0, 0.1, "m s-1"),
    "vo": (0, 0.1, "m s-1"),
    "tas": (288, 2, "K"),
    "uas": (0, 4, "m s-1"),
}
NETWORK = {"network.width": 32, "network.blocks": 2, "training.batch_size": 1}


class Size(NamedTuple):
    rows: int
    """Of a global grid with twice as many columns."""
    length: int
    """Multiplies every period, and the number of training steps."""

    def period(self, first: int, days: int) -> str:
        ends = pd.Timestamp("2001") + pd.to_timedelta(
            [first * self.length, (first + days) * self.length - 1], "D"
        )
        return "/".join(ends.strftime("%F"))


SIZES = {"Small": Size(24, 1), "10 × cells": Size(76, 1), "10 × days": Size(24, 10)}
DAYS = 36
ROUNDS = 3


def write_inputs(folder: Path, size: Size) -> None:
    layout, rng = oceans.make_layout(oceans.global_grid(size.rows)), np.random.default_rng(0)
    time = pd.date_range("2001", periods=DAYS * size.length)
    ocean = xr.Dataset(coords={"time": time, **layout.coordinates()})
    for variable in layout.state + layout.forcing:
        if variable.name in TYPICAL:
            mean, spread, units = TYPICAL[variable.name]
            noise = rng.standard_normal((len(time), *layout.shape(variable)), dtype=np.float32)
            noise = gaussian_filter(noise, 1.5, axes=(0, -2, -1))
            wet = layout.masks.get(variable.name, True)
            values = np.where(wet, mean + spread * noise / noise.std(), np.nan)
            ocean[variable.name] = (("time", *variable.dims), values, {"units": units})
    ocean.drop_vars(["tas", "uas"]).to_netcdf(folder / "ocean.nc")
    ocean[["tas", "uas"]].to_netcdf(folder / "forcing.nc")
    settings = NETWORK | {"training.steps": 10 * size.length}
    settings["periods"] = {"training": size.period(0, 18), "validation": size.period(18, 6)}
    forecast = {"starts": size.period(24, 6), "days": 5}
    case = {"grid": {"lon": [0, 20], "lat": [20, 40], "cells": [size.rows] * 2}, "layers": 8}
    case |= {"bathymetry": 100, "parameters": {"dte": 240, "isplit": 15}}
    case["wind"] = {"pattern": "double-gyre", "stress": [0.1, 0]}
    study = {"store": "store.zarr", "train": settings, "forecast": forecast}
    for name, tree in {"train": settings, "case": case, "study": study}.items():
        (folder / f"{name}.yaml").write_text(yaml.safe_dump(tree))


def commands(size: Size) -> dict[str, str]:
    starts, cycle = f"--starts {size.period(24, 6)} --days 5", f"--period {size.period(24, 3)}"
    assimilate = f"assimilate model store.zarr --observations seen.nc {cycle} --compile off"
    return {
        "inspect": "inspect ocean.nc",
        "prepare": "prepare --ocean ocean.nc --forcing forcing.nc --out store.zarr",
        "train": "train store.zarr --out model --config train.yaml --compile off",
        "forecast": f"forecast model store.zarr --out one.zarr {starts} --compile off",
        "forecast --members 4": (
            f"forecast model store.zarr --out four.zarr {starts} --members 4 --compile off"
        ),
        "verify": "verify store.zarr one.zarr --out scores",
        "export": "export one.zarr --out exported.zarr --layout weatherbench",
        "observe": f"observe store.zarr --out seen.nc --period {size.period(24, 12)}",
        "assimilate": f"{assimilate} --members 16 --out analysis.zarr",
        "simulate": (
            f"simulate case.yaml --out simulated.zarr --steps {24 * size.length} --compile off"
        ),
        "run": "run study.yaml --compile off",
    }


def measure(line: str, folder: Path) -> tuple[float, float, float]:
    alone = os.environ | {"OMP_NUM_THREADS": "1", "XDG_CACHE_HOME": str(folder / "cache")}
    alone["MPLCONFIGDIR"] = matplotlib.get_cachedir()  # which lists the fonts only once
    with tempfile.TemporaryFile("w+") as printed:
        words = [sys.executable, "-c", TIMED, *line.split()]
        process = subprocess.Popen(words, cwd=folder, env=alone, stdout=printed, stderr=printed)
        _, failed, usage = os.wait4(process.pid, 0)
        printed.seek(0)
        text = printed.read()
    if failed:
        raise SystemExit(f"halocline {line}\n{text}")
    function, kilobytes = map(float, text.splitlines()[-1].split())
    return usage.ru_utime + usage.ru_stime, function, kilobytes / 1000


def measure_all(size: Size) -> list[tuple[float, float, float]]:
    with tempfile.TemporaryDirectory() as scratch:
        write_inputs(Path(scratch), size)
        return [measure(line, Path(scratch)) for line in commands(size).values()]


def main() -> None:
    rounds = [list(map(measure_all, SIZES.values())) for _ in range(ROUNDS)]
    print(f"| Command | {' | '.join(SIZES)} |\n|---{'|---' * len(SIZES)}|")
    for name, least in zip(
        commands(Size(1, 1)), np.min(rounds, axis=0).swapaxes(0, 1), strict=True
    ):
        cells = ("{:.1f} s ({:.2f}), {:.0f} MB".format(*figures) for figures in least)
        print(f"| `{name}` | {' | '.join(cells)} |")
    whole = np.array(rounds)[..., 0]
    scatter = np.median(whole.max(axis=0) / whole.min(axis=0)) - 1
    print(f"\nIn the median cell, the slowest round takes {scatter:.0%} longer than the fastest.")


if __name__ == "__main__":
    main()
