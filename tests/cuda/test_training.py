"""Optimisers and checkpoints with tensors on a GPU."""

import io

import numpy as np
import pytest

import cygrad as torch

pytestmark = pytest.mark.usefixtures("gpu")


def test_a_run_moves_between_devices_through_a_checkpoint():
    def step(optimizer, param):
        param.grad = param.detach().clone()
        optimizer.step()

    param, file = torch.tensor([1.0, -2.0], device="cuda"), io.BytesIO()
    optimizer = torch.optim.AdamW([param], lr=0.1)
    step(optimizer, param)
    torch.save([param, param[1:], optimizer.state_dict()], file)
    step(optimizer, param)
    for place, expected in (None, "cuda"), ("cpu", "cpu"):
        loaded, tail, state = torch.load(io.BytesIO(file.getvalue()), place)
        assert loaded.device.type == expected
        resumed = torch.optim.AdamW([loaded])
        resumed.load_state_dict(state)
        step(resumed, loaded)
        np.testing.assert_allclose(loaded.tolist(), param.tolist(), rtol=1e-6)
        assert tail.tolist() == loaded.tolist()[1:]
