"""Install cygrad in each way that a user might, and train a model from another directory.

Each way gets a fresh environment. `git` installs the last commit.
"""

import argparse
import os
import shutil
import subprocess
import sys
import tarfile
import tempfile
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
WAYS = ("checkout", "sdist", "wheel", "git")
SHIPPED = (
    "cygrad/py.typed",
    "cygrad/_core/tensor/tensor.pxd",
    "cygrad/_backends/include/abi.h",
    "cygrad/_generated/*.so",
    "cygrad/**/*.pyi",
    "cygrad_codegen/derivatives.yaml",
    "cygrad_codegen/templates/*",
)
# Runs before anything else is installed, to show that cygrad declares all that it needs.
SMOKE_TEST = """
import os, pathlib, platform, sys, cygrad, numpy
assert cygrad.__file__.startswith(sys.prefix), cygrad.__file__
x = cygrad.ones(2, requires_grad=True)
(3 * x * x).sum().backward()
assert x.grad.tolist() == [6, 6], x.grad

os.environ["CYGRAD_CACHE_DIR"] = "cache"
pathlib.Path("ops.yaml").write_text('''
- name: square(Tensor self) -> Tensor
  pointwise: self * self
  self: 2 * grad * self
''')
cygrad.testing.check_ops(cygrad.load_ops("ops.yaml"))
print(f"installed, with Python {platform.python_version()} and NumPy {numpy.__version__}")
"""


def run(*command: str | Path, cwd: Path, **variables: str) -> None:
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    if status := subprocess.call(command, cwd=cwd, env=environment | variables):
        sys.exit(f"failed with status {status}: {' '.join(map(str, command))}")


def new_environment(folder: Path) -> Path:
    venv.create(folder, with_pip=True)
    return folder / "bin" / "python"


def install(python: Path, requirement: str, cwd: Path) -> None:
    run(python, "-m", "pip", "install", "-q", "--disable-pip-version-check", requirement, cwd=cwd)


def distribution(kind: str, scratch: Path) -> Path:
    builder = new_environment(scratch / "builder")
    install(builder, "build", scratch)
    run(builder, "-m", "build", f"--{kind}", "--outdir", scratch / "dist", ROOT, cwd=scratch)
    (archive,) = (scratch / "dist").iterdir()
    if kind == "sdist":
        with tarfile.open(archive) as tar:
            built = [name for name in tar.getnames() if "_generated/" in name or name[-3:] == ".so"]
        if built:
            sys.exit(f"the sdist holds build output: {', '.join(built)}")
    return archive


def check_installation(python: Path, scratch: Path) -> None:
    (site,) = python.parents[1].glob("lib/python*/site-packages")
    if missing := [pattern for pattern in SHIPPED if not any(site.glob(pattern))]:
        sys.exit(f"the installed package lacks {', '.join(missing)}")
    run(python, "-c", SMOKE_TEST, cwd=scratch)


def check(way: str, scratch: Path) -> None:
    if way == "checkout":
        source = str(ROOT)
    elif way == "git":
        source = f"git+{ROOT.as_uri()}"
    else:
        source = str(distribution(way, scratch))
    python = new_environment(scratch / "venv")
    install(python, source, scratch)
    check_installation(python, scratch)
    install(python, "scikit-learn", scratch)
    run(python, shutil.copy(ROOT / "examples" / "digits.py", scratch), cwd=scratch)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("ways", nargs="*", metavar="WAY", help=f"some of {', '.join(WAYS)}")
    ways = parser.parse_args().ways or WAYS
    if unknown := set(ways) - set(WAYS):
        parser.error(f"no such way to install: {', '.join(sorted(unknown))}")
    for way in ways:
        print(f"== {way}", flush=True)
        with tempfile.TemporaryDirectory() as scratch:
            check(way, Path(scratch).resolve())
    print(f"installed and trained from: {', '.join(ways)}")


if __name__ == "__main__":
    main()
