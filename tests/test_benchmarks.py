"""The parts of the benchmarks that decide whether a comparison is fair."""

from types import SimpleNamespace

import numpy as np
import pytest
from scipy import sparse

from benchmarks.peers.models import ease


def test_ease_on_the_users_side_gives_the_published_closed_form():
    liked = (np.random.default_rng(0).random((15, 25)) < 0.3).astype(np.float32)
    inverse = np.linalg.inv(liked.T @ liked + 3 * np.eye(25))
    expected = liked @ (np.eye(25) - inverse / np.diag(inverse))
    scores = ease(SimpleNamespace(likes=sparse.csr_array(liked)), 3)(np.arange(15))
    assert scores[liked == 0] == pytest.approx(expected[liked == 0], abs=1e-4)
