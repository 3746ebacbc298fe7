import io
import math
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from torch.optim.optimizer import register_optimizer_step_pre_hook
from torchvision.transforms.functional import gaussian_blur

from culicast.core.errors import InputError
from culicast.core.settings import Team
from culicast.core.teams import Worker, alone
from culicast.facade.backbones import normalisation
from culicast.facade.params import Recipe
from culicast.facade.photos import pixels, reduce_photo
from culicast.facade.tuning import CLASS_WEIGHTS, fine_tune, loop
from culicast.facade.tuning.augmentation import augment, draw_changes
from culicast.facade.tuning.imbalance import draw_batches, focal_losses

RECIPE = Recipe("test_resnet", side=32, epochs=3, pretrained=False, batch=8, learning_rate=3e-3)
GRADES = np.arange(20) % 5 + 1
COLOURS = ("red", "green", "blue", "white", "black")
ROWS = np.arange(15)
CPU = Team(gpus=0)


def _photo(colour):
    image, file = Image.new("RGB", (48, 40), colour), io.BytesIO()
    image.paste("grey", (0, 0, 12, 8))
    image.save(file, "PNG")
    return reduce_photo(file.getvalue()).jpeg


PHOTOS = [_photo(COLOURS[grade - 1]) for grade in GRADES]


@pytest.fixture(autouse=True)
def _one_thread():
    before = torch.get_num_threads()
    torch.set_num_threads(1)  # more only wait for each other on so small a network
    yield
    torch.set_num_threads(before)


def _tune(photos=PHOTOS, grades=GRADES, rows=ROWS, team=CPU, together=alone, **changes):
    return fine_tune(photos, grades, [rows], replace(RECIPE, **changes), team, together)[0]


def _same(one, other):
    pairs = zip(one.network.state_dict().values(), other.network.state_dict().values(), strict=True)
    return one.losses == other.losses and all(a.equal(b) for a, b in pairs)


def test_the_focal_factor_comes_from_the_unweighted_chance():
    logits = torch.tensor([[0.5, 0.2, 0.1, 0.1, 0.1]] * 2).log()
    losses = focal_losses(logits, torch.tensor([0, 4]), torch.tensor(CLASS_WEIGHTS))
    assert losses.tolist() == pytest.approx([4.5 * 0.25 * math.log(2), 1.2 * 0.81 * math.log(10)])


def test_each_epoch_thins_the_common_grades_anew():
    labels = np.repeat(range(5), [20, 80, 150, 150, 100])
    first, second = (draw_batches(labels, 10, np.random.default_rng(seed)) for seed in (0, 1))
    assert np.bincount(labels[first.ravel()]).tolist() == [20, 80, 120, 120, 100]
    assert set(first.flat) != set(second.flat)


@given(st.lists(st.integers(0, 4), min_size=1, max_size=200), st.integers(2, 40))
def test_batches_are_full_and_keep_every_photo_of_the_rarest_grade(labels, batch):
    labels = np.array(labels)
    batches = draw_batches(labels, batch, np.random.default_rng(0))
    drawn, rarest = set(batches.flat), min(set(labels), key=labels.tolist().count)
    assert batches.shape == (math.ceil(len(drawn) / batch), batch)
    assert drawn >= set(np.flatnonzero(labels == rarest))


def test_augmentation_matches_torchvision_photo_by_photo():
    rng = np.random.default_rng(0)
    photos = torch.tensor(rng.integers(0, 256, (40, 12, 12, 3), dtype=np.uint8))
    changes = torch.tensor(draw_changes((40,), rng))
    assert len(changes[:, :3].unique(dim=0)) == 8
    for photo, change, got in zip(photos, changes, augment(photos, changes), strict=True):
        image = photo.permute(2, 0, 1).float()
        image = image.rot90(1, (1, 2)).flip(1) if change[0] else image
        image = image.flip([axis for axis in (1, 2) if change[axis]])
        sigma = max(0.1, (2 * (change[5] / change[4]).log()).rsqrt().item())
        assert sigma <= 5.001
        torch.testing.assert_close(got, gaussian_blur(image, 5, sigma), atol=0.01, rtol=0)


def test_it_learns_from_photos_decoded_once_and_halves_its_rate(monkeypatch):
    decoded, rates = [], []
    monkeypatch.setattr(loop, "pixels", lambda *given: decoded.append(1) or pixels(*given))
    with register_optimizer_step_pre_hook(
        lambda adam, *_: rates.append(adam.param_groups[0]["lr"])
    ):
        network, losses = _tune(epochs=25, batch=15)
    assert len(decoded) == len(ROWS)
    assert rates == [3e-3] * 10 + [1.5e-3] * 10 + [7.5e-4] * 5
    assert losses[-1] < losses[0] / 10
    assert not network.training
    mean, spread = normalisation(network)
    images = torch.tensor(np.stack([pixels(jpeg, 32) for jpeg in PHOTOS[15:]])).permute(0, 3, 1, 2)
    assert (network((images - mean) / spread).argmax(1) + 1).tolist() == [1, 2, 3, 4, 5]


def test_only_the_seed_and_a_jobs_own_rows_decide_its_weights():
    _, beside_another = fine_tune(PHOTOS, GRADES, [ROWS + 5, ROWS], RECIPE, CPU, alone)
    assert _same(beside_another, _tune(PHOTOS[:15] + [b"?"] * 5, np.r_[GRADES[:15], [9] * 5]))
    assert not _same(beside_another, _tune(seed=1))


@dataclass(frozen=True)
class _Mortal(Worker):
    file: Path | None = None

    def checkpoint(self, write):
        write(self.file)
        raise InterruptedError

    def resume(self, read):
        if self.file.exists():
            read(self.file)


def test_a_run_broken_after_every_epoch_ends_as_an_unbroken_one(tmp_path):
    def broken(train, jobs, team):
        worker = _Mortal(gpus=0, file=tmp_path / "state")
        for _ in range(RECIPE.epochs):
            with pytest.raises(InterruptedError):
                train(worker, *jobs[0])
        return [train(worker, *jobs[0])]

    def with_dropout(together):
        def run(train, jobs, team):
            jobs[0][0].drop_rate = 0.3
            return together(train, jobs, team)

        return _tune(together=run)

    assert _same(with_dropout(broken), with_dropout(alone))


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"team": Team(workers=5)}, "Raise it to 10"),
        ({"rows": ROWS[:0]}, "needs photos"),
        ({"grades": GRADES - 1}, "from 1 to 5"),
        ({"learning_rate": 1e30}, "diverged"),
        ({"team": Team(gpus=1)}, "no GPU here"),
    ],
)
def test_what_cannot_train_is_refused(changes, message, monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    with pytest.raises(InputError, match=message):
        _tune(**changes)
