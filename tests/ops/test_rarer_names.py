import numpy as np
import pytest

import cygrad as torch
from cygrad._core import settings as _settings


def test_deterministic_mode_refuses_or_warns_about_unordered_sums():
    _settings.report_unordered_sum()
    try:
        torch.use_deterministic_algorithms(True)
        assert torch.are_deterministic_algorithms_enabled()
        assert torch.zeros(1).index_add(0, torch.tensor([0, 0]), torch.ones(2)) == 2
        with pytest.raises(RuntimeError, match="no fixed order"):
            _settings.report_unordered_sum()
        torch.use_deterministic_algorithms(True, warn_only=True)
        with pytest.warns(UserWarning, match="no fixed order"):
            _settings.report_unordered_sum()
    finally:
        torch.use_deterministic_algorithms(False)


def test_the_usual_start_of_a_script_runs():
    assert not torch.backends.mps.is_available() and not torch.backends.cudnn.is_available()
    with pytest.raises(ValueError, match="low"):
        torch.set_float32_matmul_precision("low")
    assert torch.get_float32_matmul_precision() == "highest"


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


def test_python_functions_of_elements():
    x = torch.tensor([[1, 2], [3, 4]]).t()
    assert x.apply_(lambda a: a * a).map_(torch.tensor([5, 10]), max).tolist() == [[5, 10], [5, 16]]
    with pytest.raises(RuntimeError, match="no gradient"):
        torch.ones(1, requires_grad=True).apply_(abs)


def test_nonzero_static_pads_and_cuts():
    x = torch.tensor([[0, 2], [3, 0]])
    assert x.nonzero_static(size=3).tolist() == [[0, 1], [1, 0], [-1, -1]]
    assert x.nonzero_static(size=1).tolist() == [[0, 1]]
