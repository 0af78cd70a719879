"""The suite that is derived from the table passes on the emulation."""

import pytest

from tests.cuda.support import run_tests


def test_table_suite():
    on_the_cpu = [f"--ignore=tests/table/test_{x}.py" for x in ("extreme_values", "meta", "replay")]
    run = run_tests("tests/table", *on_the_cpu, "-nauto", "--maxprocesses=8")
    assert run.returncode == pytest.ExitCode.OK, run.stdout[-20000:] + run.stderr
