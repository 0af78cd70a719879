"""Devices and modules that scripts mention."""

import importlib
import operator

import pytest

import cygrad as torch


def test_other_devices_can_be_named_but_not_used():
    xpu, x = torch.device("xpu"), torch.ones(1)
    assert x.device != xpu
    assert not x.is_xpu
    with pytest.raises(RuntimeError, match="lacks the device mps"):
        x.to("mps")
    with pytest.raises(RuntimeError, match="lacks the device xpu"), xpu:
        torch.ones(1)
    assert torch.ones(1).is_cpu


@pytest.mark.parametrize(
    "name",
    [
        "accelerator", "backends", "backends.cudnn", "cpu", "jit", "mps", "overrides", "types",
        "version", "xpu",
    ],
)  # fmt: skip
def test_a_module_for_scripts_has_its_public_name(name):
    module = importlib.import_module(f"cygrad.{name}")
    assert module.__name__ == f"cygrad.{name}" and module is operator.attrgetter(name)(torch)
