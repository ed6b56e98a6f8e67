import numpy as np
import pytest
import torch
from scipy import sparse
from torch import nn
from torch.nn import functional as F

from npr_spark.errors import DivergedError
from npr_spark.training.optimisers import RowAdam, SphereAdagrad
from npr_spark.training.trainer import EarlyStopping, fit, prefetch
from npr_spark.training.tuple_draws import draw_tuples


def test_row_adam_is_adam_on_the_touched_rows(rng, device):
    ours = nn.Embedding(4, 3, sparse=True).to(device)
    start = ours.weight.detach().clone()
    theirs = start[[0, 2]].clone().requires_grad_()
    row_adam, adam = RowAdam(ours, 0.1), torch.optim.Adam([theirs], 0.1)
    for _ in range(5):
        ours(torch.tensor([0, 2], device=device)).sin().sum().backward()
        row_adam.step()
        theirs.sin().sum().backward()
        adam.step()
        adam.zero_grad()
    torch.testing.assert_close(ours.weight[[0, 2]], theirs)
    assert ours.weight[[1, 3]].equal(start[[1, 3]])


def test_sphere_adagrad_steps_along_the_sphere(rng, device):
    model = nn.Embedding.from_pretrained(F.normalize(torch.randn(4, 3)), freeze=False).to(device)
    start, model.weight.grad = model.weight.detach().clone(), torch.randn(4, 3, device=device)
    tangent = model.weight.grad - start * (model.weight.grad * start).sum(dim=1, keepdim=True)
    SphereAdagrad(model, 0.3).step()
    torch.testing.assert_close(model.weight, F.normalize(start - 0.3 * F.normalize(tangent)))


def test_batches_made_ahead_keep_their_order_and_their_errors():
    assert list(prefetch(range(50))) == list(range(50))
    with pytest.raises(ZeroDivisionError):
        list(prefetch(1 / n for n in range(20, -1, -1)))


def learning_rates(model, stopping):
    reports = []
    loss, batches = lambda model, batch: model(batch).sum(), lambda: [torch.ones(1)]
    optimiser = RowAdam(model, 1.0)
    fit(model, loss, optimiser, batches, epochs=20, report=reports.append, stopping=stopping)
    return [report["learning_rate"] for report in reports]


def test_the_schedule_cuts_the_rate_stops_early_and_keeps_the_best_epoch():
    model, losses, biases = nn.Linear(1, 1), iter([3, 4, 2, 2, 5, 5, 0]), []

    def validation_loss():
        biases.append(model.bias.item())
        return next(losses)

    rates = learning_rates(model, EarlyStopping(validation_loss, patience=3, cut=0.2))
    assert rates == pytest.approx([1, 1, 0.2, 0.2, 0.04, 0.008])
    assert model.bias.item() == biases[2] != biases[-1]


def test_the_schedule_waits_for_a_model_that_is_still_no_better_than_chance():
    losses = iter([7, 8, 9, 8, 5, 6, 0])
    stopping = EarlyStopping(lambda: next(losses), patience=1, cut=0.2, starts_below=6)
    assert learning_rates(nn.Linear(1, 1), stopping) == [1] * 6


def test_divergence_is_an_error():
    model = nn.Linear(1, 1)
    with pytest.raises(DivergedError, match="diverged"):
        fit(
            model,
            lambda model, batch: F.softplus(model(batch)).sum(),
            RowAdam(model, 1.0),
            lambda: [torch.tensor([torch.nan])],
            epochs=1,
            report=print,
        )


def test_draws_are_uniform_over_users_and_over_what_they_do_not_like(rng):
    liked = np.array([[1, 0, 0, 0, 0], [0, 1, 1, 0, 1], [1, 1, 1, 1, 1], [0, 0, 0, 0, 0]])
    likes = sparse.csr_array(liked)
    rows, items, negatives = draw_tuples(likes, likes, 5000, 10, rng)
    assert len(rows) == 2 * 5000 * 10  # the last two users have no pair to give
    assert (items.reshape(-1, 10) == items[::10, None]).all()
    for drawn, allowed in [(items, liked[:2]), (negatives, 1 - liked[:2])]:
        shares = np.bincount(rows * 5 + drawn, minlength=10).reshape(2, 5) / len(rows)
        assert ((shares > 0) == allowed).all()
        assert shares == pytest.approx(allowed / allowed.sum(axis=1, keepdims=True) / 2, abs=0.02)
