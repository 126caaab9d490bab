"""A simulated store's group `native`: its case, and the core's whole state at each time."""

from dataclasses import replace
from functools import cached_property

import numpy as np
import torch
from jaxtyping import Float
from torch import Tensor

from halocline.base.errors import HaloclineError
from halocline.base.times import Seconds
from halocline.base.zarr_reading import open_zarr
from halocline.cases.case import Case
from halocline.cases.pom_layout import read_case
from halocline.data.layout import Layout, Values
from halocline.data.record import Record
from halocline.data.store import Store
from halocline.physics import Basin, Ocean
from halocline.physics.state import MEANINGS

GROUP = "native"

Packed = Float[Tensor, "*batch row cell"]
"""Every field of an `Ocean` in turn, layer by layer."""


def unpack(packed: Packed, basin: Basin) -> Ocean:
    rows = {None: 1, "layer": len(basin.zz), "level": len(basin.z)}
    kinds = [MEANINGS[name].vertical for name in Ocean._fields]
    parts = packed.unflatten(-1, basin.h.shape).split([rows[kind] for kind in kinds], dim=-3)
    return Ocean(*(a if kind else a.squeeze(-3) for a, kind in zip(parts, kinds, strict=True)))


def pack(ocean: Ocean) -> Packed:
    return torch.cat([a.reshape(len(a), -1, ocean.el[0].numel()) for a in ocean], dim=1)


def has_native(store: Store) -> bool:
    return store.folder is not None and (store.folder / GROUP).is_dir()


class NativeRecord(Record):
    """Reads states as `Packed`, and forcing as any record does."""

    def __init__(self, store: Store, layout: Layout) -> None:
        super().__init__(store, layout)
        if not (store.folder and has_native(store)):
            raise HaloclineError(
                f"A hybrid learns from the whole state of the core, which {store.name} lacks. "
                "Use a store that `halocline simulate` made."
            )
        self.native = open_zarr(store.folder, group=GROUP)
        self._native_store = replace(store, dataset=self.native.swap_dims(j="lat", i="lon"))
        self._on_disk = None if store.path else Store.open(store.folder)

    @cached_property
    def case(self) -> Case:
        """At the store's first time."""
        first = self.native.isel(time=0).assign(step=self.native.attrs["first_step"])
        return read_case(first, self.store.name)

    def require_core_of(self, case: Case) -> None:
        ours, theirs = self.case, (case.basin.h, case.basin.z)
        same_bed = all(
            a.shape == b.shape and torch.allclose(a, b)
            for a, b in zip((ours.basin.h, ours.basin.z), theirs, strict=True)
        )
        biases = [(p.tbias, p.sbias) for p in (ours.parameters, case.parameters)]
        if not same_bed or biases[0] != biases[1]:
            raise HaloclineError(
                f"{self.store.name} was simulated with another bed, other layers or another tbias "
                f"or sbias than {case.name}, so the core cannot start from its states."
            )

    @cached_property
    def state_shape(self) -> tuple[int, int]:
        cells = self.native["h"].size
        return sum(self.native[name][0].size for name in Ocean._fields) // cells, cells

    def _read_states(self, seconds: Seconds) -> Values:
        if self._on_disk:
            self._require_unchanged(self._on_disk, seconds)
        fields = [self._native_store.read(name, seconds) for name in Ocean._fields]
        cells = self.native["h"].size
        packed = np.concatenate([a.reshape(len(seconds), -1, cells) for a in fields], axis=1)
        if not (whole := np.isfinite(packed).all(axis=(1, 2))).all():
            raise HaloclineError(
                f"The group {GROUP} of {self.store.name} is damaged at "
                f"{self.store.format_time(seconds[~whole][0])}. Simulate the store again."
            )
        return packed

    def _require_unchanged(self, on_disk: Store, seconds: Seconds) -> None:
        for name in (variable.name for variable in self.layout.state):
            given, saved = self.store.read(name, seconds), on_disk.read(name, seconds)
            if not np.array_equal(given, saved, equal_nan=True):
                raise HaloclineError(
                    f"{name} was changed after {on_disk.name} was opened, and the core would start "
                    f"from the unchanged group {GROUP}. To start from the changed fields, save "
                    "them as a store of their own."
                )
