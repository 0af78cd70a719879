"""Anomaly mode."""

import math

import pytest

import cygrad as torch
from tests.autograd.helpers import in_thread, leaf, on_backward

pytestmark = pytest.mark.filterwarnings("ignore:Anomaly Detection", "ignore:Error detected")


def state():
    return torch.is_anomaly_enabled(), torch.is_anomaly_check_nan_enabled()


def culprit(x):
    return (x.sqrt() * 0).sum()


def test_blocks_nest_and_restore():
    with pytest.warns(UserWarning, match="Anomaly Detection"):
        block = torch.autograd.detect_anomaly(check_nan=False)
    assert state() == (False, True)
    with pytest.raises(KeyError), block:
        with torch.autograd.set_detect_anomaly(False):
            assert state() == (False, True)
        assert state() == in_thread(state) == (True, False)
        raise KeyError
    assert state() == (False, True)


def test_set_detect_anomaly_is_also_a_plain_call():
    with torch.autograd.set_detect_anomaly(False):
        torch.autograd.set_detect_anomaly(True)
        assert state() == (True, True)
    with pytest.raises(TypeError):
        torch.autograd.set_detect_anomaly("yes")


def test_nan_names_its_node_and_warns_with_the_forward_call():
    with (
        torch.autograd.detect_anomaly(),
        pytest.warns(UserWarning, match="in culprit"),
        pytest.raises(RuntimeError, match="SqrtBackward0.*nan values in its 0th output"),
    ):
        culprit(leaf([0.0])).backward()


@pytest.mark.beyond_torch
def test_error_itself_holds_the_forward_call():
    with torch.autograd.detect_anomaly(), pytest.raises(RuntimeError, match="in culprit"):
        culprit(leaf([0.0])).backward()


def test_nan_passes_without_check_nan():
    x = leaf([0.0])
    with torch.autograd.detect_anomaly(check_nan=False):
        culprit(x).backward()
    assert math.isnan(x.grad.item())


def test_other_errors_keep_their_type():
    with (
        torch.autograd.detect_anomaly(),
        pytest.warns(UserWarning, match="Error detected in CustomBackward"),
        pytest.raises(ZeroDivisionError),
    ):
        on_backward(leaf(1.0), lambda: 1 // 0).backward()


def test_node_recorded_outside_the_mode_has_no_origin():
    loss = culprit(leaf([0.0]))
    with (
        torch.autograd.detect_anomaly(),
        pytest.warns(UserWarning, match="No forward pass information"),
        pytest.raises(RuntimeError, match="nan"),
    ):
        loss.backward()


def test_second_derivative_names_the_node_that_induced_it():
    x = leaf([0.0])
    with torch.autograd.detect_anomaly():
        (slope,) = torch.autograd.grad((x**1.5).sum(), x, create_graph=True)
        with (
            pytest.warns(UserWarning, match="induced by PowBackward0"),
            pytest.raises(RuntimeError, match="nan"),
        ):
            (slope * 0).sum().backward()
