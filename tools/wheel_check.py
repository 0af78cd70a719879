"""Build the wheel, install it into a fresh environment outside the checkout, and test it there.

It must install, and train a model, with no compiler on the path.
With this Python the wheel reuses what `make build` compiled. Another Python compiles everything
once, and keeps it in build/wheel. Arguments that are not listed here go to pytest.
"""

import argparse
import shutil
import sys
import tempfile
from pathlib import Path

from tools.build_wheel import PIP, build_wheel
from tools.install_check import ROOT, check_installation, run

SELF_CONTAINED = ("user_ops", "numpy_interop", "launcher", "inspection")
# These read the sources, or import the generator under its name in the checkout.
NEED_THE_CHECKOUT = (
    "tests/api/test_layers.py",
    "tests/codegen",
    "tests/cuda",
    "tests/test_build.py",
    "tests/test_docs.py::test_links_lead_somewhere",
    "tests/test_math_accuracy.py",
)
READ_BY_TESTS = ("benchmarks", "docs", "examples", "README.md")


def copy_for_tests(names: list[str], scratch: Path) -> None:
    for name in names:
        (scratch / name).parent.mkdir(exist_ok=True)
        if (ROOT / name).is_dir():
            ignored = shutil.ignore_patterns("__pycache__", "*.so")
            shutil.copytree(ROOT / name, scratch / name, ignore=ignored)
        else:
            shutil.copy(ROOT / name, scratch / name)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("--python", help="another interpreter, such as python3.13")
    parser.add_argument("--numpy", metavar="VERSION", help="pin NumPy, for example to 2.0.0")
    parser.add_argument("--all", action="store_true", help="all tests that need no checkout")
    arguments, for_pytest = parser.parse_known_args()
    base = shutil.which(arguments.python or sys.executable)
    if base is None:
        parser.error(f"cannot find the interpreter {arguments.python}")
    pins = [f"numpy=={arguments.numpy}"] if arguments.numpy else []
    if arguments.all:
        copied = ["tests", *READ_BY_TESTS]
        for_pytest += [f"--{'deselect' if '::' in x else 'ignore'}={x}" for x in NEED_THE_CHECKOUT]
    else:
        copied = [f"tests/{name}" for name in ("__init__.py", "conftest.py", *SELF_CONTAINED)]
        copied.append("examples")

    with tempfile.TemporaryDirectory(prefix="cygrad-wheel-") as folder:
        scratch = Path(folder).resolve()
        copy_for_tests(["pyproject.toml", *copied], scratch)
        run(Path(base).absolute(), "-m", "venv", scratch / "venv", cwd=scratch)
        python = scratch / "venv" / "bin" / "python"
        wheel = build_wheel(scratch / "dist", python if arguments.python else None)
        no_compiler = {"PATH": str(python.parent), "CXX": ""}
        run(python, *PIP, "install", wheel, *pins, cwd=scratch, **no_compiler)
        check_installation(python, scratch)
        run(python, *PIP, "install", f"{wheel}[test]", *pins, cwd=scratch)
        run(python, "examples/digits.py", cwd=scratch, **no_compiler)
        run(python, "-m", "pytest", "-q", "-nauto", "--maxprocesses=8", *for_pytest, cwd=scratch)


if __name__ == "__main__":
    main()
