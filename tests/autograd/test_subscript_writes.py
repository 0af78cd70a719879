"""Augmented assignment to a subscript, which records no second write."""

import numpy as np
import pytest

import cygrad as torch

KEYS = [
    np.s_[1:], np.s_[-1], np.s_[::-2], np.s_[5:], np.s_[:], np.s_[:, :], np.s_[:, 1],
    np.s_[1, ::2], np.s_[-9:9, -2], np.s_[..., 1:], np.s_[None, 1], np.s_[:: 2**70],
]  # fmt: skip


def numbered(*shape):
    return np.arange(1.0, np.prod(shape) + 1).reshape(shape)


@pytest.mark.parametrize("key", KEYS, ids=str)
@pytest.mark.parametrize("shape", [(3, 4), (3, 4, 2, 1, 2)])
@pytest.mark.parametrize("through_view", [False, True])
def test_augmented_assignment(key, shape, through_view):
    values = numbered(*shape)
    leaf = torch.tensor(values, requires_grad=True)
    factor = torch.tensor(3.0, dtype=torch.float64, requires_grad=True)
    whole = leaf.clone()
    target = whole.transpose(0, 1) if through_view else whole
    target[key] *= factor
    target[key] += factor
    whole.backward(torch.tensor(values))
    picked = np.zeros(shape)
    (picked.swapaxes(0, 1) if through_view else picked)[key] = 1
    assert whole._version == 4
    np.testing.assert_array_equal(whole.detach().numpy(), values + picked * (2 * values + 3))
    np.testing.assert_array_equal(leaf.grad.numpy(), values * (1 + 2 * picked))
    assert factor.grad.item() == (picked * values * (values + 1)).sum()


def test_a_written_view_that_is_assigned_elsewhere_is_copied():
    leaf = torch.tensor([1.0, 2.0, 3.0, 4.0], requires_grad=True)
    whole = leaf.clone()
    whole[2:] = whole[:2].mul_(2)
    whole.sum().backward()
    assert whole.tolist() == [2, 4, 2, 4]
    assert leaf.grad.tolist() == [4, 4, 0, 0]


@pytest.mark.parametrize("index", [3, -4, 2**70, -(2**70)])
def test_an_index_out_of_bounds_is_refused(index):
    whole = torch.ones(3, 2, requires_grad=True).clone()
    with pytest.raises(IndexError, match="out of bounds"):
        whole[index]
    with pytest.raises(IndexError, match="out of bounds"):
        whole[index] = whole[0].add_(1)
