"""Importing needs NumPy alone, and what loads later is still all there."""

import subprocess
import sys


def run(program):
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


def test_import_loads_no_other_library_and_few_operators():
    run("""
import sys, cygrad
heavy = {"torch", "scipy", "cupy", "yaml", "jinja2", "Cython", "numpy.random", "cygrad.nn"}
heavy.add("threadpoolctl")
assert not heavy & sys.modules.keys(), heavy & sys.modules.keys()
assert "cygrad._generated.trigonometry_0" not in sys.modules
assert cygrad.zeros(()).cos().item() == 1
assert cygrad.nn.Linear(2, 3).weight.shape == (3, 2)
""")


def test_every_listed_name_resolves():
    run("""
from cygrad import *
import cygrad
for owner in (cygrad, Tensor):
    for name in dir(owner):
        getattr(owner, name)
assert sin is cygrad.sin
assert not [k for k, v in vars(Tensor).items() if type(v).__name__.startswith("_Pending")]
""")
