"""The two kinds of model that can be trained: an emulator and a hybrid."""

from collections.abc import Sequence
from pathlib import Path

from halocline.base.errors import HaloclineError
from halocline.base.ranks import Ranks
from halocline.base.runtime import Machine
from halocline.data.store import Store
from halocline.models.config import AnyConfig, HybridConfig
from halocline.models.emulator import EmulatorModel
from halocline.models.hybrid import HybridModel
from halocline.training.emulator.plan import EmulatorPlan
from halocline.training.emulator.run import run_emulator_training
from halocline.training.hybrid.plan import HybridPlan
from halocline.training.hybrid.run import run_hybrid_training

AnyModel = EmulatorModel | HybridModel
AnyPlan = EmulatorPlan | HybridPlan


def make_plan(
    stores: Sequence[Store], config: AnyConfig, parent: AnyModel | None, ranks: Ranks
) -> AnyPlan:
    plan: AnyPlan
    if isinstance(config, HybridConfig) and not isinstance(parent, EmulatorModel):
        plan = HybridPlan.make(stores, config, parent, ranks)
    elif not isinstance(config, HybridConfig) and not isinstance(parent, HybridModel):
        plan = EmulatorPlan.make(stores, config, parent, ranks)
    else:
        raise HaloclineError("Fine-tuning cannot turn an emulator into a hybrid, or the reverse.")
    if parent:
        require_same_shape(plan.config, parent.config)
    return plan


def require_same_shape(config: AnyConfig, parent: AnyConfig) -> None:
    ours = config.shape
    for key, theirs in parent.shape.items():
        if ours.get(key) != theirs:
            raise HaloclineError(
                f"Fine-tuning cannot change {key}, which is {theirs} in the model given with "
                "--from. Leave it out, or train a new model."
            )


def carry_out(plan: AnyPlan, folder: Path, machine: Machine, ranks: Ranks) -> None:
    if isinstance(plan, HybridPlan):
        run_hybrid_training(plan, folder, machine, ranks)
    else:
        run_emulator_training(plan, folder, machine, ranks)
