"""Each check fails when a fault of the kind that it looks for is planted."""

import pytest

from tests.cuda.support import run_tests

NVRTC = "tests/cuda/without_gpu/test_nvrtc.py"
# A fault, the tests that must catch it, and what they say.
CASES = [
    ("host-only call", [f"{NVRTC}::test_compiles[others]"], "NVRTC cannot compile"),
    ("short pack", ["tests/cuda/test_pointwise.py", "-k512-float32-contiguous"], "Not equal"),
    ("missing barrier", ["tests/cuda/test_reductions.py", "-ktest_sum and 1000"], "not equal"),
    ("first write wins", ["tests/cuda/test_indexing.py", "-kint32-False-9-80"], "not equal"),
    ("wrong gradient", ["tests/cuda/test_formulas.py", "-ksin and not asin"], "Not equal"),
    ("wrong gradient", ["tests/table", "-ksin and not asin"], "Jacobian mismatch"),
]


@pytest.mark.parametrize(("fault", "tests", "complaint"), CASES, ids=[case[0] for case in CASES])
def test_is_caught(fault, tests, complaint):
    plugin = "-ptests.cuda.without_gpu.faults"
    run = run_tests(plugin, "-x", *tests, CYGRAD_TEST_FAULT=fault)
    assert run.returncode == pytest.ExitCode.TESTS_FAILED, run.stdout + run.stderr
    assert complaint in run.stdout
