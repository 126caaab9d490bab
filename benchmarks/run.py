"""Measure Halocline beside its closest rival, the GraphCast of `fme`, in one run.

    python benchmarks/run.py [SECTION...]

Each measurement has a process of its own. Nothing else should run meanwhile.
"""

import argparse
import multiprocessing
import tempfile
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from functools import cache
from pathlib import Path

import commands
import oceans
import pandas as pd
import steps
import torch
from steps import Case

import halocline

DATA = Path(__file__).parents[2] / "shared" / "data"
RIVAL = Case("fme", compiled=False)
# The file, the training and validation periods, and the starts that are scored.
OBSERVED = {
    "OSTIA": (
        "ostia_sst_daily_2010_2019.zarr",
        ("2010/2017", "2018"),
        "2019-01-01/2019-12-17",
        "5d",
    ),
    "DUACS": (
        "duacs_med_adt_daily_2005q2.nc",
        ("2005-04/2005-05-25", "2005-05-26/2005-06-09"),
        "2005-06-10/2005-06-20",
        "1d",
    ),
}


def apart(work, *arguments, **options):
    with ProcessPoolExecutor(1, mp_context=multiprocessing.get_context("spawn")) as pool:
        return pool.submit(work, *arguments, **options).result()


@cache
def timing(case):
    return apart(steps.measure, case)


def table(title, *headers):
    print(f"\n{title}\n\n| {' | '.join(headers)} |\n{'|---' * len(headers)}|", flush=True)


def row(*cells):
    texts = (cell if isinstance(cell, str) else f"{float(cell):.3g}" for cell in cells)
    print(f"| {' | '.join(texts)} |", flush=True)


def beside(name, ours, theirs):
    row(name, *(f"{a:.3g} ({b / a:.1f}×)" for a, b in zip(ours, theirs, strict=False)))


def paper_size(folder):
    table("Paper's size, batch 1, bf16", "", "Forecast step, s", "Training step, s", "Peak, GB")
    for name, case in {
        "`fme`": RIVAL,
        "`fme`, compiled": Case("fme"),
        "`graphcast`": Case("graphcast"),
        "`graphcast`, activations checkpointed": Case("graphcast", recompute=True),
        "`lean`": Case("lean"),
        "`lean`, eager": Case("lean", compiled=False),
    }.items():
        beside(name, timing(case), timing(RIVAL))
    rate = apart(steps.matrix_rate, "cpu")
    print(f"\nThe machine multiplies bf16 matrices at {rate / 1e9:.0f} GFLOP/s.")
    for case in (Case("graphcast"), Case("lean")):
        share = apart(steps.training_flop, case) / timing(case).training / rate
        print(f"A training step of {case.network} reaches {share:.0%} of that.")
    plain = apart(steps.loss_seconds, "mse")
    for sigma in ("global", "local_seasonal"):
        extra = apart(steps.loss_seconds, "mahalanobis", sigma) - plain
        print(f"A {sigma} Σ adds {extra / timing(Case('lean')).training:.1%} to a step of lean.")


def whole_commands(folder):
    store = apart(oceans.write_store, folder / "paper.zarr", oceans.GRIDS["paper"], commands.DAYS)
    table("Each further step of the commands", "", "`forecast`, s", "`train --rollout 1`, s")
    start_up = {}
    for network in ("graphcast", "lean"):
        apart(commands.further_steps, store, folder, network, warming=True)
        *further, start_up[network] = apart(commands.further_steps, store, folder, network)
        beside(f"`{network}`", further, timing(RIVAL))
    for network, seconds in start_up.items():
        print(f"{network} starts up in {seconds:.1f} s with a warm compile cache.")


def shapes(folder):
    table("Default sizes of `lean`, per sample", "", "Forecast step, s", "Training step, s")
    small = Case("lean", grid="small")
    for case in (
        small,
        replace(small, batch=4),
        replace(small, batch=16),
        replace(small, precision="32"),
        replace(small, grid="regional"),
        replace(small, grid="large", repeats=1),
    ):
        rows, columns = oceans.GRIDS[case.grid].shape
        name = f"{case.grid}, {rows} x {columns}, batch {case.batch}, {case.precision}"
        ours, theirs = timing(case), timing(replace(case, network="fme", compiled=False))
        beside(name, [t / case.batch for t in ours[:2]], [t / case.batch for t in theirs[:2]])


@cache
def mitgcm_store(folder):
    ocean, forcing = (str(DATA / "mitgcm-4deg" / f"{kind}-*.nc") for kind in ("ocean", "forcing"))
    halocline.prepare(ocean=ocean, forcing=forcing, out=folder / "mitgcm.zarr", overwrite=True)
    return folder / "mitgcm.zarr"


def skill_table(title):
    table(
        title,
        "",
        "Call, s",
        "Loop, s",
        "Day 1",
        "Day 5",
        "Day 10",
        "Worst at day 10",
        "Beats ridge",
    )


def skill_row(name, seconds, rmse):
    rmse = rmse.sel(lead_days=[1, 5, 10])
    baselines = pd.read_csv(DATA / "mitgcm-4deg" / "baselines.csv")
    ridge = baselines[[f"ridge_{day}d" for day in (1, 5, 10)]].to_numpy()
    better = rmse.sel(forecast="ours").transpose("channel", "lead_days") < ridge
    ratios = commands.ratios(rmse)
    worst = ratios.sel(lead_days=10).max()
    row(name, *seconds, *ratios.mean("channel"), worst, f"{int(better.sum())} of {better.size}")


def skill(folder):
    store, model = mitgcm_store(folder), folder / "default"
    skill_table("Skill ratio on 2003")
    seconds = apart(commands.train, store, model, loss="mahalanobis")
    skill_row("`--loss mahalanobis`", seconds, commands.skill(store, model))
    skill_row("Default", apart(commands.train, store, model), commands.skill(store, model))
    ratios, roughness = commands.year_long(store, model)
    print(
        f"\nAfter 360 days the skill ratio is {ratios.mean():.2f}, and at worst {ratios.max():.2f}."
    )
    print(f"Worst grid-scale variance over the truth's, by quarter: {roughness.values.round(2)}")


def time_to_skill(folder):
    store, model = mitgcm_store(folder), folder / "short"
    skill_table("Time to a given skill")
    skill_row("`fme`", *apart(commands.train_rival, store, model))
    for count in (80, 1000):
        seconds = apart(commands.train, store, model, steps=count, loss="mahalanobis")
        skill_row(f"`--steps {count}`", seconds, commands.skill(store, model))


def other_skill(folder):
    table("Observed records", "", "Call, s", "Day 1", "Day 5", "Day 10")
    for name, (file, periods, starts, every) in OBSERVED.items():
        store = halocline.prepare(
            ocean=DATA / "samples" / file, out=folder / f"{name}.zarr", overwrite=True
        )
        for states in (1, 2) if name == "DUACS" else (1,):
            model, setting = folder / f"{name}-{states}", {"emulator.input_states": states}
            seconds, _ = apart(commands.train, store, model, periods, set=setting)
            rmse, _ = commands.errors(store, model, starts=starts, every=every, days=10)
            ratios = commands.ratios(rmse).mean("channel").sel(lead_days=[1, 5, 10])
            row(f"{name}, input states: {states}", seconds, *ratios)


def gpu(folder):
    if not torch.cuda.is_available():
        print("\nNo GPU was found, so the GPU is not measured.")
        return
    plain = Case("plain", compiled=False, device="cuda", batch=8, repeats=10)
    table(torch.cuda.get_device_name(), "", "Training samples a second", "10-day forecast, ms")
    for case in (plain, *(replace(plain, network=n, compiled=True) for n in ("graphcast", "lean"))):
        rate, days = (
            case.batch / timing(case).training,
            1e4 * timing(replace(case, batch=1)).forecast,
        )
        row(
            case.network,
            f"{rate:.0f} ({timing(plain).training / timing(case).training:.1f}×)",
            days,
        )


SECTIONS = {
    section.__name__.replace("_", "-"): section
    for section in (paper_size, whole_commands, shapes, skill, time_to_skill, other_skill, gpu)
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sections", nargs="*", help=f"{', '.join(SECTIONS)}; by default all")
    parser.add_argument("--keep", type=Path, help="work in this folder, and keep the models")
    arguments = parser.parse_args()
    if unknown := set(arguments.sections) - set(SECTIONS):
        parser.error(f"no section is called {', '.join(unknown)}")
    with tempfile.TemporaryDirectory() as scratch:
        for name in arguments.sections or SECTIONS:
            if "skill" in name and not DATA.exists():
                print(f"\n{name} is skipped: it needs the record in {DATA}.")
            else:
                SECTIONS[name](arguments.keep or Path(scratch))
