from pathlib import Path

import pytest


@pytest.mark.parametrize("name", ["CYGRAD_CACHE_MB", "CYGRAD_INSTRUCTION_SET"])
def test_bad_setting_is_named(run_python, name):
    process = run_python("", **{name: "-1"})
    assert f"ValueError: {name}" in process.stderr


def test_baseline_loops_pass_the_same_tests(run_python):
    names = ["test_pointwise_layouts.py", "test_cpu_reductions.py", "test_cpu_matmul.py"]
    paths = [str(Path(__file__).with_name(name)) for name in names]
    process = run_python(
        f"""
        import pytest
        assert cpu.instruction_set() == "baseline"
        raise SystemExit(pytest.main(["-qx", "-p", "no:cacheprovider", *{paths!r}]))
        """,
        CYGRAD_INSTRUCTION_SET="baseline",
    )
    assert process.returncode == 0, process.stdout + process.stderr


def test_import_leaves_numpy_random_unloaded(run_python):
    process = run_python("import sys; print('numpy.random' in sys.modules)")
    assert process.stdout.strip() == "False", process.stderr
