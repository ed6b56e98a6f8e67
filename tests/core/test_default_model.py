import numpy as np
import pytest
import torch
from torch.nn import functional as F

from npr_spark.core.models.blend import Blend
from npr_spark.core.models.colikes import colike_scores, nearest_items
from npr_spark.core.models.pooled import Histories, ItemStatistics, PooledNetwork, SoftmaxLoss
from npr_spark.core.ranking.scorer import Users


def dense_colikes(likes):
    liked = likes.toarray()
    users, items = np.maximum(liked.sum(axis=1), 1), np.maximum(liked.sum(axis=0), 1)
    together = liked.T @ (liked * users[:, None] ** -0.75) / np.sqrt(np.outer(items, items))
    np.fill_diagonal(together, 0)
    return together


@pytest.mark.parametrize("pairs_per_pass", [50, 10**9])
def test_neighbours_are_the_strongest_whatever_the_number_of_passes(random_likes, pairs_per_pass):
    likes = random_likes(60, 25)
    buckets = [likes[:20], likes[20:]]
    nearest, strengths = nearest_items(lambda: buckets, likes.sum(axis=0), 5, pairs_per_pass)
    expected = dense_colikes(likes)
    assert strengths == pytest.approx(np.take_along_axis(expected, nearest, axis=1), rel=1e-5)
    assert np.sort(strengths) == pytest.approx(np.sort(expected)[:, -5:], rel=1e-5)


def test_colike_scores_of_a_block(random_likes, device):
    likes = random_likes(400, 40)
    tables = (
        torch.tensor(t, device=device) for t in nearest_items(lambda: [likes], likes.sum(0), 40)
    )
    scores = colike_scores(likes, *tables, slice(10, 25)).cpu().numpy()
    assert scores == pytest.approx(np.sqrt(likes @ dense_colikes(likes))[:, 10:25], rel=1e-4)


def test_a_blends_score_is_the_weighted_sum_of_its_blocks(rng, random_likes, device):
    likes = random_likes(30, 20)
    counts = likes.sum(axis=0)
    contexts = {"topic": rng.random((20, 3), dtype=np.float32) * (np.arange(20) > 3)[:, None]}
    latent = F.normalize(torch.randn(20, 4, device=device))
    blend = Blend.assemble(latent, contexts, counts, nearest_items(lambda: [likes], counts, 5))
    blend.weights.normal_()
    blocks = blend.block_scores(likes, torch.arange(20, device=device).expand(30, 20))
    weights = blend.weights[0] + blend.activity(likes)[:, None] * blend.weights[1]
    expected = (blocks * weights[:, None]).sum(dim=2)
    torch.testing.assert_close(
        blend.scores(Users.from_likes(likes), slice(5, 18)), expected[:, 5:18]
    )
    assert blocks[0, :, 2].tolist() == pytest.approx(np.log1p(counts))
    assert blocks[0, :, 4].tolist() == [0] * 4 + [1] * 16


def test_negatives_are_drawn_by_damped_popularity(rng):
    items, repeats = ItemStatistics(np.array([0, 16, 81])).negatives(36_000, rng)
    assert items.tolist() == [0, 1, 2]
    assert repeats == pytest.approx([1000, 8000, 27_000], rel=0.1)


def test_a_users_own_likes_are_never_their_negatives(rng, random_likes, device):
    likes = random_likes(6, 12, density=0.4)
    counts = np.arange(1, 13)
    statistics = ItemStatistics(counts)
    batch = Histories.draw(likes, statistics, 8, np.random.default_rng(1), device)
    drawn = np.repeat(*statistics.negatives(8, np.random.default_rng(1))).tolist()
    model = PooledNetwork(12, 4).to(device)
    users, _ = model(batch)
    scores = (users @ model.item_table.T / 0.2).exp() / users.new_tensor(counts**0.75)
    terms = []
    for user, item in zip(*likes.nonzero(), strict=True):
        negatives = [i for i in drawn if not likes[user, i]]
        terms.append(-(scores[user, item] / scores[user, [item, *negatives]].sum()).log())
    loss, expected = SoftmaxLoss(0.2)(model, batch), torch.stack(terms).mean()
    torch.testing.assert_close(loss, expected)
    ours, plain = (
        torch.autograd.grad(value, model.item_table, retain_graph=True)[0].to_dense()
        for value in (loss, expected)
    )
    torch.testing.assert_close(ours, plain)
