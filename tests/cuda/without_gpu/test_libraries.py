"""CuPy is imported on first use, and what is missing is named with its cure."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

from cygrad._backends import cuda
from cygrad._backends.cuda import libraries, properties
from tests.cuda.emulation import toolchain
from tests.cuda.support import ROOT


def refuse(error):
    def function():
        raise error

    return function


@pytest.fixture
def cupy(gpu, monkeypatch):
    monkeypatch.setattr(cuda, "_backends", {})
    libraries.probe.cache_clear()
    yield gpu.array_module()
    libraries.probe.cache_clear()


def assert_unavailable(pattern):
    assert cuda.device_count() == 0
    with pytest.raises(RuntimeError, match=pattern) as caught:
        cuda.backend(0)
    assert str(caught.value) == cuda.unavailable_reason()


def test_no_cupy(cupy, monkeypatch):
    monkeypatch.setitem(sys.modules, "cupy", None)
    assert_unavailable(r"needs CuPy.*pip install 'cygrad\[cuda\]'")


def test_no_driver(cupy, monkeypatch):
    monkeypatch.setattr(libraries, "open_driver", refuse(OSError("no libcuda")))
    assert_unavailable(r"(?s)needs the NVIDIA driver.*Install.*no libcuda")


def test_no_device(cupy, monkeypatch):
    monkeypatch.setattr(cupy.cuda.runtime, "getDeviceCount", refuse(RuntimeError("NoDevice")))
    assert_unavailable(r"(?s)no usable GPU.*NoDevice")


def test_no_nvrtc(cupy, monkeypatch):
    monkeypatch.setattr(cupy.cuda.nvrtc, "getVersion", refuse(RuntimeError("no libnvrtc")))
    assert_unavailable(r"(?s)needs NVRTC.*pip install.*no libnvrtc")


def test_no_cublas(monkeypatch):
    monkeypatch.setattr(libraries, "open_blas", refuse(RuntimeError("no libcublas")))
    with pytest.raises(RuntimeError, match=r"(?s)need cuBLAS.*pip install.*no libcublas"):
        libraries.blas_handle()


def test_cupy_waits_for_first_use():
    script = (
        "import sys, cygrad, cygrad.cuda\n"
        "cygrad.manual_seed(0), cygrad.cuda.empty_cache(), cygrad.ones(2).sum().item()\n"
        "assert cygrad.cuda.memory_allocated() == 0 and 'cupy' not in sys.modules\n"
        "cygrad.cuda.is_available()\n"
        "assert 'cupy' in sys.modules"
    )
    subprocess.run([sys.executable, "-c", script], cwd=ROOT, check=True)


def test_the_numbers_of_attributes_are_nvidias():
    header = Path(toolchain.toolkit_headers(), "cuda.h").read_text()
    theirs = dict(re.findall(r"CU_DEVICE_ATTRIBUTE_(\w+)\s*= (\d+)", header))
    spelt = {name.replace("_", "").lower(): int(number) for name, number in theirs.items()}
    for name, number in properties.ATTRIBUTES.items():
        word = name.removeprefix("is_").replace("regs", "registers").replace("_", "").lower()
        assert number in [spelt.get(start + word) for start in ("", "max", "computecapability")]
