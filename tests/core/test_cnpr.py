"""The network against the paper's equations, written out one tuple at a time."""

import numpy as np
import pytest
import torch
from scipy import sparse

from npr_spark.core.devices import to_device
from npr_spark.models.cnpr import CNPRNetwork, PairLoss
from npr_spark.models.pairwise import Pairs
from npr_spark.ranking.scorer import Users
from npr_spark.ranking.top_k import top_k

USERS, ITEMS, FACTORS = 5, 7, 4
L2 = {"latent": 0.01, "item": 0.02, "visual": 0.03, "topic": 0.04, "geo": 0.05}
# (h, j, k, g). They touch every row, so the paper's L2 over whole tables is ours too.
TUPLES = [(n % USERS, n % ITEMS, (3 * n + 1) % ITEMS, 1 if n % 3 else -1) for n in range(21)]


class Paper:
    """§4.1, §4.2 and §5.2, with dense copies of the model's weights."""

    def __init__(self, model):
        self.leaves = {
            n: p.detach().cpu().clone().requires_grad_() for n, p in model.named_parameters()
        }
        self.p, self.v, self.t, self.g = self.leaves["user_table"].split([FACTORS, 3, 2, 2], dim=1)
        self.q = self.leaves["item_table"].split(ITEMS)
        self.visual, self.topic, self.geo = model.features.cpu().split([3, 2, 2], dim=1)

    def before_relu(self, branch, h, j):
        merged = torch.cat(
            [
                self.p[h] * self.q[branch][j],
                self.v[h] * self.visual[j],
                self.t[h] * self.topic[j],
                self.g[h] * self.geo[j],
            ]
        )
        return torch.dot(self.leaves["weights"][branch], merged) + self.leaves["biases"][branch]

    def r(self, branch, h, j):
        return torch.relu(self.before_relu(branch, h, j))

    def objective(self, tuples):
        fit = sum(
            torch.log(torch.sigmoid((self.r(0, h, j) - self.r(1, h, k)) * g))
            for h, j, k, g in tuples
        )
        blocks = {"latent": self.p, "visual": self.v, "topic": self.t, "geo": self.g}
        blocks["item"] = torch.cat(self.q)
        return fit / len(tuples) - sum(L2[name] * (x**2).sum() for name, x in blocks.items())


@pytest.fixture
def model(rng, device):
    contexts = {n: torch.randn(ITEMS, w) for n, w in {"visual": 3, "topic": 2, "geo": 2}.items()}
    model = CNPRNetwork(USERS, ITEMS, FACTORS, contexts, dropout=0.0)
    with torch.no_grad():
        for parameter in model.parameters():
            parameter.normal_()
    return model.to(device)


def pairs(tuples, device):
    h, j, k, g = np.transpose(tuples)
    return to_device(Pairs.of(h, np.stack([j, k]), g.astype(np.float32), ITEMS), device)


def gradients(model, tuples, device):
    paper = Paper(model)
    loss = PairLoss(model, L2)(model, pairs(tuples, device))
    loss.backward()
    expected = -paper.objective(tuples)
    expected.backward()
    ours = {name: p.grad.to_dense().cpu() for name, p in model.named_parameters()}
    return loss.item(), expected.item(), ours, {n: leaf.grad for n, leaf in paper.leaves.items()}


def test_loss_and_gradients_are_the_papers(model, device):
    loss, expected, ours, papers = gradients(model, TUPLES, device)
    assert loss == pytest.approx(expected, rel=1e-5)
    torch.testing.assert_close(ours, papers)


def test_a_batch_may_hold_more_tuples_than_there_are_pairs(model, device):
    loss, expected, ours, papers = gradients(model, TUPLES * 3, device)
    assert loss == pytest.approx(expected, rel=1e-5)
    torch.testing.assert_close(ours, papers)


def test_only_touched_rows_get_a_gradient(model, device):
    _, _, ours, papers = gradients(model, [(0, 1, 2, 1), (3, 1, 4, -1)], device)
    for name, touched in {"user_table": [0, 3], "item_table": [1, ITEMS + 2, ITEMS + 4]}.items():
        assert ours[name].any(dim=1).nonzero().flatten().tolist() == touched
        torch.testing.assert_close(ours[name][touched], papers[name][touched])


def test_ranking_is_by_the_branches_mean_then_by_the_value_before_relu(model):
    model.biases.data.fill_(-1)  # so that ReLU gives many zeros
    paper = Paper(model)
    nothing = sparse.csr_array((USERS, ITEMS), dtype=np.float32)
    users = Users(model.user_table.detach().cpu().numpy(), nothing)
    lists = top_k(model.scorer(), users, nothing, ITEMS)
    zeros = 0
    for h in range(USERS):
        mean = [(paper.r(0, h, i) + paper.r(1, h, i)).item() / 2 for i in range(ITEMS)]
        before = [sum(paper.before_relu(b, h, i) for b in (0, 1)).item() for i in range(ITEMS)]
        order = sorted(range(ITEMS), key=lambda i: (-mean[i], -before[i]))
        assert lists.item[lists.user == h].tolist() == order
        assert lists.score[lists.user == h].clip(0) == pytest.approx(
            [mean[i] for i in order], abs=1e-5
        )
        zeros += mean.count(0)
    assert zeros > USERS


def test_dropout_drops_its_share_keeps_the_mean_and_only_acts_in_training(model, device):
    model.dropout = 0.45
    rows = torch.ones(301, 333, device=device)
    dropped = model._drop(rows)
    assert (dropped == 0).float().mean().item() == pytest.approx(0.45, abs=0.01)
    assert dropped.mean().item() == pytest.approx(1, abs=0.02)
    assert model.eval()._drop(rows).equal(rows)
