"""Memory that grows takes every tensor over it along, or refuses to move."""

import numpy as np
import pytest

import cygrad as torch


@pytest.mark.parametrize("size", [2, 2000])
@pytest.mark.parametrize("through", [lambda x: x, lambda x: x.data, lambda x: x[:1]])
def test_views_follow(size, through):
    x = torch.arange(float(size))
    aliases = [x[1:], x.data[1:], x.detach()[1:], torch.nn.Parameter(x)[1:]]
    grown = through(x).resize_(5000)
    assert grown[:size].tolist() == list(range(size))
    grown.fill_(7)
    assert [each[0].item() for each in aliases] == [7] * 4


def test_a_view_grows_from_its_offset():
    x = torch.zeros(4)
    x[2:].resize_(100).fill_(1)
    assert x.tolist() == [0, 0, 1, 1]


def test_views_of_an_output_follow():
    out = torch.zeros(2)
    view = out[:1]
    torch.add(torch.ones(100), 1, out=out.resize_(0))
    assert view.item() == 2


def test_empty_tensors_grow_apart():
    first, second = torch.empty(0), torch.empty(0)
    keep = first[:], second[:]
    first.resize_(3).fill_(1), second.resize_(3).fill_(2)
    assert (first.sum(), second.sum(), keep[0].numel()) == (3, 6, 0)


def test_memory_that_an_array_sees_does_not_move():
    array = np.zeros(4)
    exported = torch.zeros(4)
    part = exported.numpy()[1:]
    for tensor in (torch.from_numpy(array), torch.from_numpy(array[:2]), exported):
        with pytest.raises(RuntimeError, match="left behind"):
            tensor.resize_(100)
        assert tensor.resize_(1).shape == (1,)
    del part
    alone = torch.from_numpy(np.zeros(4))
    assert exported.resize_(100).shape == alone.resize_(100).shape


def test_shared_memory_does_not_grow():
    with pytest.raises(RuntimeError, match="shared"):
        torch.zeros(2).share_memory_().resize_(100)
