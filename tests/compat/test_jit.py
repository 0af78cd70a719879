"""`jit` and `compile`, as scripts for PyTorch call them."""

import pytest

import cygrad as torch


def test_scripted_code_is_the_code_itself():
    def halve(x):
        return x / 2 if x.sum() > 0 else x

    jit, layer = torch.jit, torch.nn.Linear(1, 1)
    for wrap in (torch.compile(disable=True), jit.script, jit.ignore, jit.ignore()):
        assert wrap(halve) is halve
        assert wrap(layer) is layer
    assert jit.trace(halve, torch.ones(1))(-torch.ones(1)) == -1
    with pytest.raises(RuntimeError):
        jit.trace(layer, (torch.ones(2),))
    with pytest.raises(NotImplementedError, match="no graph"):
        layer.compile(backend=lambda graph, inputs: graph)
    with pytest.raises(RuntimeError, match="mode"):
        torch.compile(halve, mode="fastest")
    with pytest.raises(NotImplementedError, match="state_dict"):
        jit.save(layer, "layer.pt")
