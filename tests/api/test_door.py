"""Only the door reaches tensors' data, and only a few files know which back ends there are."""

import re
from pathlib import Path

import pytest

PACKAGE = Path(__file__).parents[2] / "cygrad"
# What a source must not do, and the files outside `_backends` that may.
RULES = {
    "dereferences an address": (
        r"\(<[\w ]+\*>[\w.<>()]*\bdata\b[^)]*\)\[|\bdata\[[^\]]*itemsize"
        r"|\b(?:array|storage)\.data\["
        r"|\bmem(?:cpy|set|move|cmp)\([^\n]*\b(?:array|storage)\.data",
        {
            "_core/tensor/values.pyx",  # The accessor.
            "_core/tensor/layout.pyx",  # These three: a Python number's own bytes.
            "_compile/record.pyx",
            "_compile/rehearsal.pyx",
            "_compile/queueing.pyx",  # It copies inputs that could change while a launch waits.
        },
    ),
    "calls a kernel or makes an array": (
        r"backend\.(?:find|run|expose|address)\(|\broutine\.run\(",
        {
            "_core/dispatch/launch.pyx",
            "_core/tensor/values.pyx",
            "_core/tensor/conversion.pyx",  # The way back, from an array.
            "_compile/rehearsal.pyx",  # It finds routines once, for a program to call.
            "_compile/queueing.pyx",  # And that of a chain.
            "_core/dispatch/bundles.pyx",  # It asks whether there is one, before the door runs it.
        },
    ),
    "imports a back end": (
        r"_backends(?:\.| c?import )(?:cpu|cuda|meta)\b",
        {
            "_core/tensor/devices.pyx",
            # These ask about threads, GPUs and pinned memory, and launch nothing.
            "__init__.py",
            "_core/settings.py",
            "_core/tensor/special_memory.py",
            "_launcher/info.py",
            "_ops/fourier/fft_libraries.py",
            "amp/_autocast.py",
            "cuda/__init__.py",
            "cuda/_devices.py",
            "cuda/_memory.py",
            "cuda/_streams.py",
            "utils/data/dataloader.py",
        },
    ),
}


def files_that_match(pattern):
    return {
        path.relative_to(PACKAGE).as_posix()
        for path in PACKAGE.rglob("*.p[yx]*")
        if path.suffix in (".py", ".pyx", ".pxd")
        and path.relative_to(PACKAGE).parts[0] != "_backends"
        and re.search(pattern, path.read_text("utf-8"))
    }


@pytest.mark.parametrize("rule", RULES)
def test_only_the_listed_files_do_it(rule):
    pattern, allowed = RULES[rule]
    assert files_that_match(pattern) == allowed


@pytest.mark.parametrize(
    "line",
    [
        "total = (<double*>tensor.array.data)[i]",
        "memcpy(out.array.data, source, 8)",
        "byte = tensor.storage.data[0]",
    ],
)
def test_the_usual_ways_around_are_seen(line):
    assert re.search(RULES["dereferences an address"][0], line)
