"""The settings that a script makes at its start."""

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
