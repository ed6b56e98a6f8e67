import numpy as np
import pytest
import torch
from scipy import sparse

CUDA = pytest.param(
    "cuda", marks=pytest.mark.skipif(not torch.cuda.is_available(), reason="no GPU")
)


@pytest.fixture(params=["cpu", CUDA])
def device(request):
    return torch.device(request.param)


@pytest.fixture
def rng():
    torch.manual_seed(0)
    return np.random.default_rng(0)


@pytest.fixture
def random_likes(rng):
    def make(users, items, density=0.2):
        return sparse.csr_array((rng.random((users, items)) < density).astype(np.float32))

    return make
