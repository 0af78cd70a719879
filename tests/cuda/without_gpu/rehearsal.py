"""Prints, for each row of the GPU benchmark, the launches of one step on a GPU that runs none.

Whatever the host reads back is zero, so a program may stop early, at a check of its values.
"""

import ctypes
import json
import runpy
import warnings
from contextlib import suppress

import numpy as np

import cygrad
from cygrad._backends.cuda import compiler
from tests.cuda import emulation, gpu_bench
from tests.cuda.emulation import count, runtime, toolchain


def launches_of(name, step):
    """Those of the first call, or under `compile` of the third, which repeats what was recorded."""
    for _ in range(3 if name.endswith("compiled") else 1):
        before = count("launches") + count("products")
        with suppress(cygrad.linalg.LinAlgError):
            step()
    return count("launches") + count("products") - before


def main():
    emulation.install()
    ctypes.c_bool.in_dll(toolchain.driver(), "is_dry").value = True
    compiler.image = lambda program, capability: b""
    runtime.Memory.fresh, runtime.CAPACITY = staticmethod(lambda n: np.zeros(n, "u1")), 1 << 34
    warnings.simplefilter("ignore")
    cygrad.distributions.Distribution.set_default_validate_args(False)
    found = {}
    for name, path in gpu_bench.programs().items():
        step = gpu_bench.build_on_gpu(cygrad, runpy.run_path(str(path)))
        found[name] = launches_of(name, gpu_bench.as_named(cygrad, name, step))
    square = np.zeros((512, 512), np.float32)
    data = gpu_bench.Data(cygrad, square, square, np.arange(512))
    for name in gpu_bench.KERNELS:
        found[name] = launches_of(name, gpu_bench.kernel_call(cygrad, data, name))
    print(json.dumps(found))


if __name__ == "__main__":
    main()
