import numpy as np
import small
import torch
from synthetic import make_store

from halocline.base.ranks import Ranks
from halocline.training.emulator.perturbation import KEPT_PER_STEP, Perturbation
from halocline.training.feed import Feed

PLAN = small.plan(make_store())
WET = torch.from_numpy(PLAN.spans.singles.records[0].layout.wet)


def feed(share=0.0, ahead=0, noise=0.0):
    perturbation = Perturbation(WET.float(), share, noise).apply
    return Feed(
        PLAN.spans.singles, PLAN.spans.rollouts, 30, 0.2, 4, 2, 0, Ranks(), perturbation, ahead
    )


def test_each_epoch_takes_every_sample_once_in_a_new_order():
    count = len(PLAN.spans.singles)
    first, second = np.concatenate([feed().chosen(step) for step in range(1, 23)]).reshape(2, count)
    assert sorted(first) == sorted(second) == list(range(count))
    assert list(first) != list(second)


def test_reading_ahead_on_threads_gives_the_same_batches():
    torch.testing.assert_close(
        list(feed(0.1, ahead=3).batches(0)), list(feed(0.1).batches(0)), atol=0, rtol=0
    )


def test_errors_strike_a_few_wet_cells_and_fade_in_the_target():
    clean, struck = (next(feed(share).batches(done=29)) for share in (0, 0.1))
    error = struck.history - clean.history
    assert 0.03 < (error != 0).any(dim=-1).float().mean() < 0.17
    assert (error[:, :, ~WET] == 0).all()
    torch.testing.assert_close(
        (struck.truth - clean.truth)[:, 2], KEPT_PER_STEP**3 * error[:, 0], atol=1e-4, rtol=0
    )


def test_noise_has_its_stated_size():
    pairs = zip(feed().batches(0), feed(noise=0.15).batches(0), strict=True)
    errors = torch.cat([noisy.history - clean.history for clean, noisy in pairs])[:, 0, WET]
    assert 0.13 < errors.std(dim=1).mean() < 0.17
