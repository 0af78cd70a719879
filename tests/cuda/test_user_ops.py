"""A user's operators run on the device, and NVRTC compiles them."""

import pytest

import cygrad
from cygrad._backends.cuda import sources
from cygrad.testing import assert_close, check_ops

from . import catalogue, emulation
from .support import EMULATED

TABLE = """\
- name: softcube(Tensor template) -> Tensor
  pointwise: where(template > 1e300, inf, tanh(template ** 3))
  template: grad * 3 * template * template * (1 - result * result)

- name: energy(Tensor self) -> Tensor
  kernel: sum(softcube(self) ** 2)
  self: 6 * grad * softcube(self) * self * self * (1 - softcube(self) ** 2)
  samples: {calls: ["x(2, 3)"]}
"""


@pytest.fixture(scope="module")
def ops(gpu, tmp_path_factory):
    path = tmp_path_factory.mktemp("table") / "ops.yaml"
    path.write_text(TABLE)
    return cygrad.load_ops(path)


def test_the_checks_pass_on_the_device(ops):
    check_ops(ops, device="cuda")


def test_each_pass_is_one_kernel(ops):
    x = cygrad.linspace(-2, 2, 5000).to("cuda").requires_grad_()
    ones = cygrad.ones_like(x)
    before = emulation.count("launches") if EMULATED else 0
    y = ops.softcube(x)
    (found,) = cygrad.autograd.grad(y, x, ones)
    assert not EMULATED or emulation.count("launches") == before + 2
    host = x.detach().cpu().double().requires_grad_()
    expected = (host**3).tanh()
    assert_close(y.cpu(), expected.float())
    assert_close(found.cpu(), cygrad.autograd.grad(expected.sum(), host)[0].float())


def test_nvrtc_compiles_its_kernels(ops):
    every = [*catalogue.general_maps(), *catalogue.packed_maps()]
    kernels = [each for each in every if ops.__name__ in each.name]
    assert len(kernels) == 2 * 3  # Forward and backward: in two lanes, and for large tensors.
    image = emulation.nvrtc_compile(sources.program(kernels), 90)
    assert all(f".text.{each.name}\0".encode() in image for each in kernels)
