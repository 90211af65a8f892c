"""The look loss's kernel, against a twin that PyTorch differentiates, and against the true histogram."""

import numpy as np
import pytest
import torch

import huegen
from huegen.grading import objective
from huegen.grading.basis import HIGH, LOW, SIZE, TERMS, basis, smooth_lut
from huegen.grading.objective import Goal, Objective
from huegen.grading.refine import refine
from huegen.looks import lattice
from huegen.picture import Picture
from huegen.sampling import sample_pairs
from huegen.targets import hellinger
from support import ISAS, assert_close, drawn_photo

PHOTO, TARGET = Picture(drawn_photo(150, 150)), huegen.histogram(drawn_photo(150, 150, seed=5))
STRIDES = torch.tensor([1, SIZE, SIZE**2])


def twin_table(coefficients):
    start = torch.logit((torch.tensor(lattice(SIZE)).double().reshape(-1, 3) - LOW) / (HIGH - LOW))
    return (
        LOW + (HIGH - LOW) * torch.sigmoid(start + torch.tensor(basis()).double() @ coefficients.T)
    ).clamp(0, 1)


def twin_histogram_loss(colours, weights, goal, stray):
    red, green, blue = (colours + 1e-3).log().unbind(-1)
    bins = torch.arange(64.0)
    rg, rb, gb = (
        (1 - (difference[:, None] * objective.BINS_PER_UNIT + 31.5 - bins).abs()).relu()
        for difference in (red - green, red - blue, green - blue)
    )
    spread, root, costs = (
        torch.tensor(blocked).double().transpose(-3, -2).flatten(-2)
        for blocked in (objective._spread(), goal.root, goal.costs)
    )
    planes = spread @ torch.stack([(u.T * weights) @ v for u, v in ((rg, rb), (rg, gb), (rb, gb))]) @ spread
    total = 3 * weights.sum() + 1e-6 * planes.numel()
    distance = (1 - (((planes + 1e-6) / total).sqrt() * root).sum() + 0.05**2).sqrt()
    return distance + stray * (goal.outside + (planes * costs).sum() / total)


def twin_loss(coefficients, before, skin, weights, goal):
    weight, table = vars(weights), twin_table(coefficients)
    cells = (before * (SIZE - 1)).floor().clamp(max=SIZE - 2)
    fractions, order = (before * (SIZE - 1) - cells).sort(descending=True, stable=True)
    nodes = torch.cat([(cells.long() * STRIDES).sum(-1, keepdim=True), STRIDES[order]], -1).cumsum(-1)
    after = table[nodes[..., 0]] + (fractions[..., None] * table[nodes].diff(dim=-2)).sum(-2)

    moved, was, now = after - before, before[0] - before[1], after[0] - after[1]
    gain = ((now.square().sum(-1) + 1e-4) / (was.square().sum(-1) + 1e-4)).sqrt()
    green = ((after[..., 1] - after[..., 0]) / (before[..., :2].sum(-1) + 3e-4) + 0.03).relu()
    shifts = moved**2 / (after**2 + before**2 + 3e-4)
    terms = {
        "shift": shifts.mean(),
        "luma": (moved @ moved.new_tensor([0.299, 0.587, 0.114])).square().mean(),
        "pallor": (skin * green**2 / (green**2 + 0.01)).mean() / (skin.mean() + 0.3),
        "roughness": coefficients.square().sum(),
        "hold": (skin[..., None] * shifts).mean() / (skin.mean() + 0.05),
        "detail": ((now - was) ** 2 / (now**2 + was**2 + 1.8e-3)).mean(),
        "grain": (gain - weight["free_gain"]).relu().square().mean(),
        "bend": sum(
            (table[inner - step] - 2 * table[inner] + table[inner + step]).square().sum()
            for step in STRIDES
            for inner in [nodes[nodes // step % SIZE % (SIZE - 1) > 0].unique()]
        ),
    }
    counted = (after.detach() + 1e-3).norm(dim=-1) * (1 - (weights.hold > 0) * skin)
    return sum(weight[name] * term for name, term in terms.items()) + twin_histogram_loss(
        after.reshape(-1, 3), counted.ravel(), goal, weights.stray
    )


@pytest.mark.parametrize("isa", ISAS)
@pytest.mark.parametrize(("count", "weights"), [(32, objective.DEFAULT), (288, objective.KEEPING_SKIN)])
def test_the_loss_and_its_gradient_match_the_twin(isa, count, weights, monkeypatch):
    monkeypatch.setenv("HUEGEN_ISA", isa)
    rng, goal = np.random.default_rng(count), Goal(TARGET)
    pairs = sample_pairs(PHOTO, count) + rng.normal(0, 1e-3, (2, count, 3)).astype(np.float32)  # no ties
    pairs[0, :8] = lattice(2).reshape(8, 3)  # outside the histogram's bounds, and on the table's
    pairs, skin = pairs.clip(0, 1), rng.random((2, count), np.float32)
    coefficients = rng.normal(0, 0.1, (3, TERMS)).astype(np.float32)
    loss, gradient = Objective(pairs, skin, weights)(coefficients, goal)

    leaf = torch.tensor(coefficients).double().requires_grad_()
    expected = twin_loss(leaf, torch.tensor(pairs).double(), torch.tensor(skin).double(), weights, goal)
    expected.backward()
    assert loss == pytest.approx(expected.item(), rel=1e-4)
    assert_close(gradient, leaf.grad.numpy(), 1e-3)
    assert_close(smooth_lut(coefficients).table.reshape(-1, 3), twin_table(leaf.detach()).numpy(), 1e-5)


def test_without_its_other_terms_the_loss_is_the_true_hellinger_distance():
    pairs = sample_pairs(PHOTO, 4096)
    loss = Objective(pairs, np.zeros(pairs.shape[:2]), objective.Weights(*[0.0] * 10))
    for seed in range(1, 6):
        target = huegen.histogram(drawn_photo(150, 150, seed))
        found, _ = loss(np.zeros((3, TERMS), np.float32), Goal(target))
        assert found == pytest.approx(hellinger(huegen.histogram(PHOTO), target), abs=0.03)


def test_refinement_recovers_from_a_wild_prediction():
    pairs, goal = sample_pairs(PHOTO, 512), Goal(TARGET)
    loss, zeros = Objective(pairs, np.zeros(pairs.shape[:2])), np.zeros((3, TERMS), np.float32)
    found = refine(loss, goal, zeros + 100, steps=40)
    assert loss(found, goal)[0] < 0.6 * loss(zeros, goal)[0]
