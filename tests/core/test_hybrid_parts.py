import numpy as np
import pytest
import torch
from torch.nn import functional as F

from npr_spark.core.devices import to_device
from npr_spark.core.sparse_products import strongest_products
from npr_spark.models import Hybrid
from npr_spark.models.hybrid.latent_network import LatentNetwork, Sampler, SoftmaxLoss
from npr_spark.models.hybrid.signals.item_knn import nearest_items, neighbour_evidence
from npr_spark.ranking.scorer import Users


def dense_colikes(likes):
    liked = likes.toarray()
    users, items = np.maximum(liked.sum(axis=1), 1), np.maximum(liked.sum(axis=0), 1)
    together = liked.T @ (liked * users[:, None] ** -0.75) / np.sqrt(np.outer(items, items))
    np.fill_diagonal(together, 0)
    return together


@pytest.mark.parametrize("most", [1, 4, 30])
def test_the_strongest_products_are_the_largest_entries_even_among_ties(random_likes, most):
    left, right = random_likes(40, 20), random_likes(20, 25)
    found, whole = strongest_products(left, right, most).toarray(), (left @ right).toarray()
    assert (found[found > 0] == whole[found > 0]).all()
    assert (np.sort(found)[:, -most:] == np.sort(whole)[:, -most:]).all()
    assert (found > 0).sum(axis=1).max() <= most


def test_neighbours_are_the_strongest(random_likes):
    likes = random_likes(60, 25)
    nearest, strengths = nearest_items([likes[:20], likes[20:]], likes.sum(axis=0), 5)
    expected = dense_colikes(likes)
    assert strengths == pytest.approx(np.take_along_axis(expected, nearest, axis=1), rel=1e-5)
    assert np.sort(strengths) == pytest.approx(np.sort(expected)[:, -5:], rel=1e-5)


def test_parts_of_the_likes_add_up_where_there_is_room_for_every_neighbour(random_likes):
    likes = random_likes(60, 25)
    buckets = [likes[:20], likes[20:21], likes[21:]]
    _, strengths = nearest_items(buckets, likes.sum(axis=0), 25, likes_per_part=50)
    assert np.sort(strengths) == pytest.approx(np.sort(dense_colikes(likes)), rel=1e-5)


def test_neighbour_evidence_is_what_its_names_say(random_likes):
    likes = random_likes(50, 12)
    graph, items = dense_colikes(likes), np.tile([7, 2, -1], (50, 1))
    found = neighbour_evidence(likes, *nearest_items([likes], likes.sum(0), 12), items)
    shares = graph / graph.sum(axis=1, keepdims=True)
    for evidence, liked in zip(found**2, likes.toarray(), strict=True):
        expected = [
            liked @ graph,
            liked @ (graph > 0),
            (liked[:, None] * graph).max(axis=0),
            liked @ shares,
            (liked * (graph @ liked)) @ shares,
        ]
        assert evidence[:2] == pytest.approx(np.transpose(expected)[[7, 2]], rel=1e-4)
        assert not evidence[2].any()


def test_a_blends_score_is_the_weighted_sum_of_its_signals(rng, random_likes, device):
    likes = random_likes(30, 20)
    counts = likes.sum(axis=0)
    contexts = {"topic": rng.random((20, 3), dtype=np.float32) * (np.arange(20) > 3)[:, None]}
    model = Hybrid(factors=4, neighbours=5, device=device)
    model.prepare(model.training_data(likes, contexts=contexts, validation=0))
    blend, users, items = model.blend, Users.from_likes(likes), np.tile(np.arange(20), (30, 1))
    blend.weights.normal_()
    each = {name: x.scores(blend.batch(users), items) for name, x in blend.signals.items()}
    weights = blend.weights[0] + blend.activity(users)[:, None] * blend.weights[1]
    expected = (torch.stack([*each.values()], dim=2) * weights[:, None]).sum(dim=2)
    blend.scores(users, slice(5, 18), scores := torch.empty(30, 13, device=device))
    torch.testing.assert_close(scores, expected[:, 5:18])
    assert each["popularity"][0].tolist() == pytest.approx(np.log1p(counts))
    assert each["has_topic"][0].tolist() == [0] * 4 + [1] * 16


def test_negatives_are_drawn_by_damped_popularity(rng):
    items, repeats = Sampler(np.array([0, 16, 81])).negatives(36_000, rng)
    assert items.tolist() == [0, 1, 2]
    assert repeats == pytest.approx([1000, 8000, 27_000], rel=0.1)


def test_a_users_own_likes_are_never_their_negatives(rng, random_likes, device):
    likes = random_likes(6, 12, density=0.4)
    counts = np.arange(1, 13)
    sampler = Sampler(counts)
    batch = to_device(sampler.batch(likes, 8, np.random.default_rng(1)), device)
    drawn = np.repeat(*sampler.negatives(8, np.random.default_rng(1))).tolist()
    model = LatentNetwork(12, 4).to(device)
    pooling = torch.zeros(6, 12, device=device).index_put(
        (batch.like_user, batch.like_item), batch.pooling
    )
    users = F.normalize(pooling @ model.item_table, eps=1e-3)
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
    torch.testing.assert_close(ours, plain, rtol=1e-4, atol=1e-4)


def test_mixed_precision_gives_nearly_the_same_gradient(rng, random_likes, device):
    likes = random_likes(40, 60)
    batch = to_device(Sampler(likes.sum(0)).batch(likes, 30, rng), device)
    model, gradients = LatentNetwork(60, 16).to(device), []
    for mixed in (False, True):
        with torch.autocast(device.type, torch.bfloat16, enabled=mixed):
            loss = SoftmaxLoss(0.2)(model, batch)
        gradients.append(torch.autograd.grad(loss, model.item_table)[0].to_dense())
    assert 0 < (gradients[1] - gradients[0]).norm() < 0.03 * gradients[0].norm()
