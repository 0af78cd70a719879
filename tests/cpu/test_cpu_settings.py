from pathlib import Path

import pytest

from cygrad._backends.cpu import backend as cpu


@pytest.mark.parametrize("name", ["CYGRAD_CACHE_MB", "CYGRAD_INSTRUCTION_SET"])
def test_bad_setting_is_named(run_python, name):
    process = run_python("", **{name: "-1"})
    assert f"ValueError: {name}" in process.stderr


KERNEL_TESTS = {
    "pointwise": ["cpu/test_pointwise_layouts.py", "cpu/test_complex_loops.py"],
    "reductions": ["cpu/test_cpu_reductions.py", "cpu/test_cpu_groups.py"],
    "products": ["cpu/test_cpu_matmul.py", "cpu/test_direct_convolution.py"],
    "layers": ["ops/test_host_layers.py", "nn/test_recurrent_kernel.py"],
}


@pytest.mark.parametrize("kernels", KERNEL_TESTS)
@pytest.mark.parametrize("name", [x for x in cpu.instruction_sets() if x != cpu.instruction_set()])
def test_other_instruction_sets_pass_the_same_tests(run_python, name, kernels):
    paths = [str(Path(__file__).parents[1] / each) for each in KERNEL_TESTS[kernels]]
    process = run_python(
        f"""
        import pytest
        assert cpu.instruction_set() == {name!r}
        raise SystemExit(pytest.main(["-qx", "-p", "no:cacheprovider", *{paths!r}]))
        """,
        CYGRAD_INSTRUCTION_SET=name,
    )
    assert process.returncode == 0, process.stdout + process.stderr


def test_import_leaves_numpy_random_unloaded(run_python):
    process = run_python("import sys; print('numpy.random' in sys.modules)")
    assert process.stdout.strip() == "False", process.stderr
