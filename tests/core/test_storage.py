"""A tensor's memory: its storage, its layout, and its bytes in another dtype."""

import numpy as np
import pytest

import cygrad as torch


@pytest.mark.parametrize("name", ["uint8", "int32", "float64"])
def test_a_view_in_another_dtype_shares_the_bytes(name):
    x = torch.arange(12.0).view(3, 4)[1:, 2:]
    view = x.view(getattr(torch, name))
    np.testing.assert_array_equal(view.numpy(), x.numpy().view(name), strict=True)
    view.zero_()
    assert not x.any()
    with pytest.raises(RuntimeError, match="stride 1"):
        x.t().view(torch.uint8)


def test_questions_about_memory():
    x = torch.zeros(2, 3, 4)
    assert x.permute(2, 0, 1).dim_order() == (1, 2, 0)
    assert x.is_set_to(x.detach()) and not x.is_set_to(x.clone()) and not x.is_set_to(x[1:])


def test_storages():
    x = torch.arange(6, dtype=torch.int16)
    raw, typed = x[2:].untyped_storage(), x[4:].storage()
    assert (raw.nbytes(), len(raw), len(typed), typed.element_size()) == (12, 12, 6, 2)
    assert raw.data_ptr() == typed.data_ptr() == x.data_ptr()
    assert typed.tolist() == list(typed) == x.tolist()
    assert x.new_empty(0).set_(raw, 1, (2,), (3,)).tolist() == [1, 4]
    raw.share_memory_()
    assert x.is_shared()
    assert raw.data_ptr() == x.data_ptr()
    assert torch.empty(0).storage().size() == 0


def test_a_size_hashes_like_a_tuple():
    shape = torch.ones(2, 3).shape
    for size in (shape, shape[:], torch.Size([2, 3]), shape[:1] + (3,)):  # noqa: RUF005
        assert {(2, 3): 1}.get(size) == 1
