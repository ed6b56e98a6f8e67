"""What only a GPU can show. Other tests run on it too, through the `device` fixture."""

import numpy as np
import pytest
import torch

from npr_spark.core.devices import to_device
from npr_spark.models import CNPR, Hybrid

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="no GPU")


@pytest.mark.parametrize("paper", [False, True])
def test_a_step_never_waits_for_the_gpu(rng, random_likes, paper):
    gpu, contexts = torch.device("cuda"), {"topic": rng.random((500, 8), dtype=np.float32)}
    model = CNPR(device=gpu) if paper else Hybrid(device=gpu)
    model.prepare(model.training_data(random_likes(400, 500, 0.05), contexts=contexts))
    batch, state = next(model.batches("train")), model if paper else model.state
    torch.cuda.set_sync_debug_mode("error")
    try:
        with torch.autocast("cuda", torch.bfloat16):
            loss = state.loss(state.network, to_device(batch, gpu, pinned=True))
        loss.backward()
        state.optimiser.step()
    finally:
        torch.cuda.set_sync_debug_mode("default")
    assert loss.isfinite()
