"""Launches, transfers and memory of programs at their real sizes, forward and backward."""

import os
import pickle
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from cygrad._backends.cuda import sources
from tests.cuda.emulation import nvrtc_compile
from tests.cuda.support import ROOT

from .counting.programs import CONTROL, PROGRAMS
from .test_nvrtc import compile_batch

MIB = 1 << 20
# Kernels and products together.
MOST_LAUNCHES = {
    **dict.fromkeys(["layer norm", "layer norm in bfloat16", "RMS norm"], 4),
    **{name: 6 for name in PROGRAMS if re.match("(batch|group|instance) norm", name)},
    **{name: 12 for name in PROGRAMS if re.match("AdamW|NAdam|SGD", name)},
    **{name: 1000 for name in PROGRAMS if name.startswith("GPT-2")},
    **dict.fromkeys(["float16 attention", "bfloat16 attention"], 500),
    **dict.fromkeys(["cross entropy", "cross entropy of images", "nll_loss"], 4),
    **dict.fromkeys(["LSTM", "GRU"], 4 * 100 + 25),
    **dict.fromkeys(["small LSTM", "small GRU", "small RNN", "LSTMCell"], 25),
    **dict.fromkeys(["cat", "stack", "linspace"], 1),
    **dict.fromkeys(["topk", "topk of one long row", "topk of short rows"], 12),
    "clipping": 20,
    **dict.fromkeys(["max pooling", "adaptive max pooling"], 2),
}


@pytest.fixture(scope="module")
def counted(tmp_path_factory):
    path = tmp_path_factory.mktemp("counts") / "counts"
    command = [sys.executable, "-m", "tests.cuda.without_gpu.counting", path]
    run = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert run.returncode == 0, run.stderr
    return pickle.loads(path.read_bytes())


@pytest.fixture
def counts(counted):
    return counted[0]


@pytest.mark.parametrize("name", MOST_LAUNCHES)
def test_launches(counts, name):
    assert 0 < counts[name].launches <= MOST_LAUNCHES[name]


def test_the_driver_sees_transfers_waits_and_memory(counts):
    work = counts[CONTROL]
    assert (work.uploads, work.waits) == (2, 3)
    assert work.extra_bytes >= 4 * MIB


@pytest.mark.parametrize("name", [name for name in PROGRAMS if name != CONTROL])
def test_no_upload_and_a_wait_only_to_raise(counts, name):
    work = counts[name]
    assert (work.uploads, work.waits, work.status_checks) == (0, 0, name in ("solve", "inv"))


@pytest.mark.parametrize("dtype", ["float16", "bfloat16"])
def test_attention_multiplies_in_its_own_dtype(counts, dtype):
    assert set(counts[f"{dtype} attention"].products) == {dtype}


@pytest.mark.parametrize(
    ("name", "forward"),
    [
        ("3 x 3 convolution", 32 * 56 * 56 * 64 * 64 * 9),
        ("convolution of one volume", 126**3 * 8 * 8 * 27),
        ("patches", 128 * 32768 * 64 * 64),
        ("dilated convolution", 64 * 256 * 2048 * 256 * 9),
        ("dilated convolution of a signal", (100_000 - 2 * 16384) * 256 * 256 * 3),
    ],
)
def test_stretches_of_a_convolution_repeat_little_work(counts, name, forward):
    assert 3 * forward <= counts[name].multiplications <= 3.5 * forward
    assert counts[name].launches <= 200


@pytest.mark.parametrize(
    ("name", "limit"),
    [
        *((name, 512 * MIB) for name in PROGRAMS if "convolution" in name),
        ("float16 attention", 2400 * MIB),  # Its result and four gradients take 1,280 MiB.
        ("float64 attention", 1200 * MIB),  # All its scores would take 6,100 MiB.
        ("cross entropy", 1600 * MIB),  # The gradient alone.
        ("AdamW", 0),
    ],
)
def test_memory_with_results_and_gradients(counts, name, limit):
    assert counts[name].extra_bytes <= limit


@pytest.mark.parametrize(
    "name",
    [
        "layer norm",
        "batch norm",
        "batch norm of vectors",
        "group norm",
        "AdamW",
        "depthwise convolution",
    ],
)
def test_each_pass_over_a_large_tensor_can_fill_a_gpu(counts, name):
    small = re.compile("fold_partials|track_moments|map_general|_reduce_")
    threads = [count for kernel, count in counts[name].kernels if not small.search(kernel)]
    assert min(threads) >= 1 << 16  # Two blocks for each multiprocessor of an H100.


def test_nvrtc_compiles_every_kernel_of_the_launchers(counted):
    kernels = list(dict.fromkeys(counted[1]))
    launchers = (ROOT / "cygrad/_backends/cuda/launchers").glob("*.h")
    headers = (ROOT / "cygrad/_backends/cuda/kernels").glob("*.h")
    named = set(re.findall(r'"(\w+)"', "".join(path.read_text() for path in launchers)))
    text = "".join(path.read_text() for path in headers)
    functions = named & set(re.findall(r"void (\w+)\(const \w+Arguments", text))
    used = {re.search(r"parameter_of\((\w+)", each.text)[1] for each in kernels}
    assert used == functions
    batches = [kernels[start::4] for start in range(4)]
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        list(pool.map(compile_batch, batches))


def test_the_kernels_of_a_training_step_keep_their_values_in_registers(counted):
    launched = {name for name, _ in counted[0]["GPT-2"].kernels}
    kernels = [each for each in dict.fromkeys(counted[1]) if each.name in launched]
    assert kernels
    assert ".local" not in nvrtc_compile(sources.program(kernels), 990).decode()
