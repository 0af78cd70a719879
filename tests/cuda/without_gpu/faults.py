"""A pytest plugin that plants the fault named by CYGRAD_TEST_FAULT in the CUDA back end."""

import os

from cygrad._backends.cuda import compiler, sources

# A header, its right text, and the wrong one.
EDITS = {
    "host-only call": ("softmax.h", "math::log(total)", "__builtin_log(total)"),
    "short pack": ("pointwise.h", "(turn) < count)", "(turn) < count - 1)"),
    "missing barrier": ("threads.h", "value;\n        __syncthreads();", "value;"),
    "first write wins": ("indexing.h", "threadIdx.x + 1; i < int(arguments.extent.count)",
                         "0; i < int(threadIdx.x)"),
}  # fmt: skip


def plant_in_header(name, right, wrong):
    headers = compiler.headers()
    if headers[name].count(right) != 1:
        raise LookupError(f"{name} no longer has exactly one {right!r}")
    headers[name] = headers[name].replace(right, wrong)


def plant_in_gradient():
    """Make the derivative of sin a sine, on the device alone."""
    right = sources.Formula

    def wrong(name, body, input_count):
        return right(name, body.replace("cos(", "sin(") if "sin" in name else body, input_count)

    sources.Formula = wrong


def pytest_configure():
    fault = os.environ["CYGRAD_TEST_FAULT"]
    if fault == "wrong gradient":
        plant_in_gradient()
    else:
        plant_in_header(*EDITS[fault])
