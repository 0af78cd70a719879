"""Time cygrad beside PyTorch on one GPU: python -m tests.cuda.gpu_bench [PART_OF_A_NAME].

Both run in this process. Their results must agree first. They then alternate over rounds that end
in a synchronisation, and a time is the median round's wall-clock time for one call. It fails on
an error or a wrong result; speed is reported and never judged. Neither side uses TF32, and in a
"compiled" row PyTorch is eager.
"""

import functools
import math
import runpy
import statistics
import sys
import time
import traceback
from pathlib import Path
from types import ModuleType

import numpy as np

import cygrad
from cygrad._backends import cuda

PROGRAMS = Path(__file__).resolve().parents[2] / "benchmarks" / "programs"
FACTORIES = ("arange", "as_tensor", "empty", "eye", "full", "linspace", "ones", "tensor", "zeros")
SIDE = 8192  # A float32 square is 256 MB, several times any GPU's cache.
WARM_UP, ROUNDS, ROUND_SECONDS = 5, 7, 0.03
ROW = "{:<32}{:>11}{:>11}{:>9}{:>9}"


def gradient(t, out, leaf, seed):
    return t.autograd.grad(out, leaf, seed)[0]


# For each, the float32 squares that a pointwise case reads and writes, and the case. `d` has the
# squares x and y, `leaf` (x, needing a gradient), `half`, `half2`, `mask` and `order`.
KERNELS = {
    "clone": (2, lambda t, d: d.x.clone()),
    "add": (3, lambda t, d: d.x + d.y),
    "scale": (2, lambda t, d: d.x * 1.5),
    "tanh": (2, lambda t, d: d.x.tanh()),
    "add a row": (2, lambda t, d: d.x + d.y[0]),
    "add a column": (2, lambda t, d: d.x + d.y[:, :1]),
    "where": (3.25, lambda t, d: t.where(d.mask, d.x, d.y)),
    "add in float16": (1.5, lambda t, d: d.half + d.half2),
    "chain, compiled": (3, lambda t, d: (d.x * d.y + 1).tanh() * d.x - d.y),
    "chain and sum, compiled": (2, lambda t, d: ((d.x - d.y).square() * 0.5).sum()),
    "add odd slices": (0, lambda t, d: d.x[:, 1:] + d.y[:, :-1]),
    "transpose": (0, lambda t, d: d.x.t().contiguous()),
    "atan2 and gradient": (0, lambda t, d: gradient(t, t.atan2(d.leaf, d.y), d.leaf, d.y)),
    "sum": (0, lambda t, d: d.x.sum()),
    "sum of rows": (0, lambda t, d: d.x.sum(1)),
    "sum of short rows": (0, lambda t, d: d.x.view(-1, 64).sum(1)),
    "sum of columns": (0, lambda t, d: d.x.sum(0)),
    "argmax of rows": (0, lambda t, d: d.x.argmax(1)),
    "softmax, long rows": (0, lambda t, d: d.x.softmax(1)),
    "softmax, short rows": (0, lambda t, d: d.x.view(-1, 128).softmax(1)),
    "log_softmax, gradient": (0, lambda t, d: gradient(t, d.leaf.log_softmax(1), d.leaf, d.y)),
    "gather rows": (0, lambda t, d: d.x[d.order]),
    "gather rows, gradient": (0, lambda t, d: gradient(t, d.leaf[d.order], d.leaf, d.y)),
    "matmul 32": (0, lambda t, d: d.x[:32, :32] @ d.y[:32, :32]),
    "matmul 256": (0, lambda t, d: d.x[:256, :256] @ d.y[:256, :256]),
    "matmul 4096": (0, lambda t, d: d.x[:4096, :4096] @ d.y[:4096, :4096]),
    "matmul in float16": (0, lambda t, d: d.half @ d.half2),
}


class Data:
    def __init__(self, t, x, y, order):
        self.x, self.y, self.order = (t.from_numpy(each).cuda() for each in (x, y, order))
        self.leaf = self.x.detach().requires_grad_()
        self.half, self.half2, self.mask = self.x.half(), self.y.half(), self.x > 0


def on_gpu(library):
    """The library, with factories that make their tensors on the GPU."""
    module = ModuleType(library.__name__)
    vars(module).update(vars(library), __getattr__=functools.partial(getattr, library))
    for name in FACTORIES:
        setattr(module, name, functools.partial(getattr(library, name), device="cuda"))
    module.from_numpy = lambda array: library.from_numpy(array).cuda()
    return module


def build_on_gpu(library, program):
    # For the modules' parameters alone: a default device slows each of PyTorch's calls.
    with library.device("cuda"):
        return program["build"](on_gpu(library))


def seconds_each(library, call, count):
    library.cuda.synchronize()
    start = time.perf_counter()
    for _ in range(count):
        call()
    library.cuda.synchronize()
    return (time.perf_counter() - start) / count


def race(libraries, calls):
    sides = list(zip(libraries, calls, strict=True))
    count = math.ceil(ROUND_SECONDS / max(seconds_each(*side, 2) for side in sides))
    rounds = [[seconds_each(*side, count) for side in sides] for _ in range(ROUNDS)]
    return [statistics.median(times) for times in zip(*rounds, strict=True)]


def programs():
    paths = sorted(PROGRAMS.glob("[!_]*.py"))
    return {path.stem + suffix: path for path in paths for suffix in ("", ", compiled")}


def as_named(library, name, call):
    if library is not cygrad or not name.endswith("compiled"):
        return call
    cuda.backend(0).chains.renew_credit()
    return cygrad.compile(call)


def time_program(libraries, name):
    program = runpy.run_path(str(programs()[name]))
    steps = [as_named(library, name, build_on_gpu(library, program)) for library in libraries]
    ours, theirs = ([step() for _ in range(3)] for step in steps)
    for _ in range(WARM_UP):
        steps[0]()
    np.testing.assert_allclose(ours, theirs, rtol=1e-3 if program["DTYPE"] == "float32" else 1e-8)
    return race(libraries, steps)


def kernel_call(library, data, name):
    return as_named(library, name, functools.partial(KERNELS[name][1], library, data))


def time_kernel(libraries, data, name):
    calls = [kernel_call(*side, name) for side in zip(libraries, data, strict=True)]
    ours, theirs = (call().detach().reshape(-1)[::61].double().cpu().numpy() for call in calls)
    error = np.linalg.norm(ours - theirs) / np.linalg.norm(theirs)
    assert error < 2e-3, f"the results differ by {error:.1e} of their norm"
    return race(libraries, calls)


def report(name, measure, note=lambda seconds: ""):
    """Print one row, and return whether it could be measured."""
    try:
        ours, theirs = measure()
    except Exception:
        print(f"{name}: FAILED\n{traceback.format_exc(-2)}", flush=True)
        return False
    times = f"{ours * 1e6:.1f}", f"{theirs * 1e6:.1f}"
    print(ROW.format(name, *times, f"{theirs / ours:.2f}x", note(ours)).rstrip(), flush=True)
    return True


def main(wanted=""):
    import torch

    libraries = (cygrad, torch)
    torch.backends.cudnn.allow_tf32 = torch.backends.cuda.matmul.allow_tf32 = False
    print(f"{cygrad.cuda.get_device_name()}, PyTorch {torch.__version__}")
    print(ROW.format("", "cygrad µs", "PyTorch µs", "speed", "of copy"), flush=True)
    passed = [
        report(name, functools.partial(time_program, libraries, name))
        for name in programs()
        if wanted in name
    ]

    rng = np.random.default_rng(0)
    arrays = *rng.standard_normal((2, SIDE, SIDE), np.float32), rng.permutation(SIDE)
    data = [Data(library, *arrays) for library in libraries]
    copy = functools.partial(torch.empty_like(data[1].x).copy_, data[1].x)
    per_square = race([torch], [copy])[0] / 2
    print(f"PyTorch's copy_ moves {4e-9 * SIDE**2 / per_square:.0f} GB/s", flush=True)
    for name, (squares, _) in KERNELS.items():

        def share_of_copy(seconds, squares=squares):
            return f"{squares * per_square / seconds:.0%}" if squares else ""

        if wanted in name:
            measure = functools.partial(time_kernel, libraries, data, name)
            passed.append(report(name, measure, share_of_copy))
    return int(not (passed and all(passed)))


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
