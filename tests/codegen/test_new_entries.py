"""Entries appended to the table, built in a copy of the project and used as a user would."""

import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import cygrad

ROOT = Path(__file__).parents[2]
HOSTILE = "\"\"\" ''' */ \\n {{ 1 }} <script> | \u00e9"
ENTRIES = f"""
- name: softcube(Tensor self) -> Tensor
  doc: >-
    {HOSTILE}
  pointwise: tanh(self ** 3)
  self: grad * 3 * self * self * (1 - result * result)

- name: wrongcube(Tensor self) -> Tensor
  pointwise: self ** 3
  self: grad * 3.001 * self * self

- name: unconjugated(Tensor self) -> Tensor
  pointwise: self ** 3
  self: grad * 3 * self * self
  dtypes: [float, complex]

- name: awkward(Tensor released, Tensor flow, Scalar ops=2, Scalar new=3, bool node=False) -> Tensor
  pointwise: released * flow * ops + (new if node else 0.1 * (flow > 0))
  released: grad * flow * ops
  flow: grad * released * ops

- name: scaled_sum(TensorList variables_were_released_, Tensor fields) -> Tensor
  kernel: sum(stack(variables_were_released_) ** 2, 0) * fields
  variables_were_released_: unbind(2 * stack(variables_were_released_) * grad * fields)
  fields: grad * sum(stack(variables_were_released_) ** 2, 0)
  samples: {{calls: ["[x(2), x(2)], x(2)"]}}
"""


def run_in(project, *arguments):
    return subprocess.run(
        [sys.executable, *arguments], cwd=project, capture_output=True, text=True, check=False
    )


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    copy = tmp_path_factory.mktemp("project")
    shutil.copytree(Path(cygrad.__file__).parent, copy / "cygrad")
    for folder in ("codegen", "tests/table"):
        shutil.copytree(ROOT / folder, copy / folder)
    for name in ("pyproject.toml", "tests/__init__.py"):
        shutil.copy(ROOT / name, copy / name)
    table = (ROOT / "derivatives.yaml").read_text(encoding="utf-8")
    (copy / "derivatives.yaml").write_text(f"{table}\n# == trial ==\n{ENTRIES}", encoding="utf-8")
    built = run_in(copy, "-m", "codegen.build", "_generated.trial")
    assert built.returncode == 0, built.stderr
    return copy


def test_appended_entries_work_and_wrong_ones_fail_the_suite(project):
    program = f"""
import math, cygrad
x = cygrad.tensor([0.5], dtype=cygrad.float64, requires_grad=True)
y = x.softcube()
assert type(y.grad_fn).__name__ == "SoftcubeBackward0"
assert math.isclose(cygrad.softcube(x).item(), math.tanh(0.125), rel_tol=1e-15)
y.backward()
assert math.isclose(x.grad.item(), 0.75 / math.cosh(0.125) ** 2, rel_tol=1e-15)
assert cygrad.softcube.__doc__.endswith({HOSTILE!r})
"""
    used = run_in(project, "-c", program)
    assert used.returncode == 0, used.stderr
    assert "<script>" not in (project / "cygrad/_generated/reference.md").read_text("utf-8")

    names = ["softcube", "wrongcube", "unconjugated", "awkward", "scaled_sum"]
    chosen = " or ".join(names)
    suite = run_in(project, "-m", "pytest", "-q", "-rfp", "--tb=no", "tests/table", "-k", chosen)
    outcomes = {}
    for line in suite.stdout.splitlines():
        if line.startswith(("PASSED", "FAILED")):
            outcomes.setdefault(re.search("|".join(names), line)[0], set()).add(line[:6])
    assert {name: "FAILED" in found for name, found in outcomes.items()} == {
        "softcube": False,
        "awkward": False,
        "scaled_sum": False,
        "wrongcube": True,
        "unconjugated": True,
    }, suite.stdout
