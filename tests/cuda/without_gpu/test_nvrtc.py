"""NVRTC compiles every kernel for sm_90, with the headers and options that a GPU gets."""

import os
import re
import struct
from concurrent.futures import ThreadPoolExecutor

import pytest

import cygrad as torch
from cygrad._backends.cuda import chain_source, sources
from tests.cuda import catalogue
from tests.cuda.emulation import nvrtc_compile

BATCH = 24
FAMILIES = ("general_maps", "packed_maps", "copies", "reductions", "others")


def compile_batch(batch):
    image = nvrtc_compile(sources.program(batch), 90)
    missing = [each.name for each in batch if f".text.{each.name}\0".encode() not in image]
    assert not missing
    # The driver is given no length, so the image must hold all that its header says.
    programs_at, sections_at = struct.unpack_from("QQ", image, 32)
    program_size, programs, section_size, sections = struct.unpack_from("4H", image, 54)
    assert len(image) >= programs_at + program_size * programs
    assert len(image) >= sections_at + section_size * sections


@pytest.mark.parametrize("family", FAMILIES)
def test_compiles(family):
    kernels = list(dict.fromkeys(getattr(catalogue, family)()))
    assert kernels
    batches = [kernels[start : start + BATCH] for start in range(0, len(kernels), BATCH)]
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        list(pool.map(compile_batch, batches))


def test_a_newer_gpu_gets_ptx_with_wide_loads_and_denormals():
    formula = sources.Formula("product", "return x0 * x1;", 2)
    operand = (catalogue.FLOAT32, catalogue.ADJACENT)
    source = sources.map_packed(formula, 1, 1, 4, 2, catalogue.FLOAT32, operand, operand)
    ptx = nvrtc_compile(source.program(), 990).decode()
    assert ptx.endswith("\0")
    accesses = re.findall(r"(?:ld|st)\.(?:global|local)\S*", ptx)
    assert accesses
    assert all(re.search(r"global\.(v4\..32|v2\..64)", access) for access in accesses), accesses
    assert ".ftz" not in ptx


@pytest.fixture
def chain_of(gpu, monkeypatch):
    """Gives the source of the one chain that a function makes, if that is new to this process."""
    made, write = [], chain_source.chain
    monkeypatch.setattr(
        chain_source, "chain", lambda *given: made.append(write(*given)) or made[-1]
    )

    def find(function):
        torch.compile(function)()
        return made.pop()

    return find


def test_a_chain_has_wide_loads_and_rounds_between_its_stages(chain_of):
    x, y = torch.ones(2, 1 << 16, device="cuda")
    ptx = nvrtc_compile(chain_of(lambda: x * x + y * x * y).program(), 990).decode()
    accesses = re.findall(r"(?:ld|st)\.(?!param)\S*", ptx)
    assert len(accesses) == 3
    assert all(re.search(r"global\.(nc\.)?(v4\..32|v2\..64)", each) for each in accesses), accesses
    assert "fma" not in ptx and ptx.count("xor.b32") >= 12


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float64, torch.complex64], ids=str)
def test_chains_with_sums_compile(chain_of, dtype):
    x = torch.ones(256, 256, dtype=dtype, device="cuda")
    dim = {torch.bfloat16: 0, torch.float64: 1}.get(dtype)
    compile_batch([chain_of(lambda: (y := (x.T != 2) * x.cosh() / 3, y.mean(dim)))])


def test_an_older_gpu_is_named():
    with pytest.raises(RuntimeError, match=r"sm_35\) is too old"):
        nvrtc_compile(sources.locate().program(), 35)
