import numpy as np
import pytest
import torch
from torch.nn import functional as F

from npr_spark.core.arrays import indicator
from npr_spark.core.devices import to_device
from npr_spark.models.bpr import BPR, BPRLoss, BPRNetwork
from npr_spark.models.cnpr import CNPR
from npr_spark.models.ncf import NCF, Perceptron, pointwise_loss
from npr_spark.models.pairwise import Pairs
from npr_spark.training.optimisers import RowSGD


def epochs_of(model, likes):
    data, reports = model.training_data(likes, draws_per_like=10, negatives=2), []
    next(model.fit_stages(data, lambda _: reports.append))
    return reports


def test_a_bpr_step_is_the_sum_of_each_tuples_own_update(rng, device):
    features, rate, l2 = torch.randn(6, 2), 0.02, {"latent": 0.3, "item": 0.2, "topic": 0.1}
    model = BPRNetwork(4, 6, 3, {"topic": features}).to(device)
    users, items = (table.detach().cpu().clone() for table in model.parameters())
    moved_users, moved_items = users.clone(), items.clone()
    tuples = [(0, 1, 2), (0, 1, 3), (2, 3, 1), (3, 5, 0)]
    for h, j, k in tuples:
        p, t = users[h].split([3, 2])
        (b_j, *_), (b_k, *_), gap = items[j], items[k], features[j] - features[k]
        error = torch.sigmoid(-(p @ (items[j, 1:] - items[k, 1:]) + b_j - b_k + t @ gap))
        moved_users[h, :3] += rate * (error * (items[j, 1:] - items[k, 1:]) - 0.3 * p)
        moved_users[h, 3:] += rate * (error * gap - 0.1 * t)
        for item, sign in ((j, 1), (k, -1)):
            moved_items[item] += rate * (
                sign * error * F.pad(p, (1, 0), value=1) - 0.2 * items[item]
            )
    h, j, k = np.transpose(tuples)
    pairs = to_device(Pairs.of(h, np.stack([j, k]), np.ones(4, np.float32), 0), device)
    BPRLoss(model, l2, tuples_a_step=10)(model, pairs).backward()
    RowSGD(model, rate, tuples_a_step=10).step()
    torch.testing.assert_close([x.cpu() for x in model.parameters()], [moved_users, moved_items])


def test_bpr_survives_an_item_that_is_in_most_tuples(rng):
    user = np.r_[:3000, :3000]
    likes = indicator(user, np.r_[np.zeros(3000, int), rng.integers(3000, size=3000)], (3000, 3000))
    reports = epochs_of(model := BPR(epochs=2, factors=8), likes)
    assert reports[1]["loss"] < reports[0]["loss"] < 0.69
    assert model.scorer().biases.argmax() == 0


def test_bprs_rate_starts_at_the_papers_and_falls_to_97_percent_each_pass(random_likes):
    reports = epochs_of(BPR(epochs=3), random_likes(30, 40))
    assert [r["learning_rate"] for r in reports] == pytest.approx([0.02, 0.0194, 0.018818])


def test_ncf_counts_five_negatives_for_each_like(rng):
    model = Perceptron(1, 2, 4, (8,), factorised=True)
    liked_first = Pairs.of(np.array([0]), np.array([[0], [1]]), np.ones(1, np.float32), 0)
    swapped = Pairs.of(np.array([0]), np.array([[1], [0]]), -np.ones(1, np.float32), 0)
    liked, other = model(liked_first).flatten().sigmoid()
    expected = -(liked.log() + 5 * (1 - other).log()) / 6
    for pairs in (liked_first, swapped):
        torch.testing.assert_close(pointwise_loss(model, pairs), expected)


def test_ncf_pre_trains_each_half_alone_and_then_both(random_likes):
    model = NCF(factors=4, epochs=1)
    model.prepare(model.training_data(random_likes(30, 40)))
    states = []

    def note(_=None):
        states.append(model.network.item_table.detach().clone().chunk(2, dim=1))

    note()
    model.fit_held_out(note)
    changed = [[not a.equal(b) for a, b in zip(*states[n : n + 2], strict=True)] for n in range(3)]
    assert changed == [[True, False], [False, True], [True, True]]


def test_pairs_and_their_labels_are_swapped_together(random_likes):
    model = CNPR()
    model.prepare(model.training_data(random_likes(30, 40)))
    batch, likes = next(model.batches("train")), model.data.bucket(0).likes(["train"])
    user = batch.users[batch.user_at].tolist()
    first, second = (likes[user, row.tolist()] for row in batch.items)
    assert (first - second).tolist() == batch.label.tolist()
    assert abs(batch.label.mean()) < 0.15
