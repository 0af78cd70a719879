"""Build a wheel for this Python in dist/. On Linux, auditwheel checks it and tags it manylinux."""

import shutil
import sys
import tempfile
from pathlib import Path

from codegen.builder.steps import locked
from tools.install_check import ROOT, run

PIP = ("-m", "pip", "--quiet", "--disable-pip-version-check")


def build_wheel(folder: Path, isolated_python: Path | None = None) -> Path:
    """In isolation if a Python is given, and otherwise with the tools that built the checkout."""
    options = () if isolated_python else ("--no-build-isolation",)
    command = (isolated_python or sys.executable, *PIP, "wheel", "--no-deps", *options)
    with tempfile.TemporaryDirectory(prefix="cygrad-wheel-") as name:
        scratch = Path(name)
        with locked(ROOT / "build" / "wheel.lock"):  # Setuptools has one folder for all its runs.
            run(*command, "--wheel-dir", scratch, ROOT, cwd=scratch)
        (wheel,) = scratch.glob("*.whl")
        if sys.platform == "linux":
            repair = ("-m", "auditwheel", "repair", "--wheel-dir", "repaired", wheel)
            beside_patchelf = str(Path(sys.executable).parent)
            run(sys.executable, *repair, cwd=scratch, PATH=beside_patchelf)
            (wheel,) = scratch.glob("repaired/*.whl")
        folder.mkdir(exist_ok=True)
        return Path(shutil.move(wheel, folder / wheel.name))


if __name__ == "__main__":
    print(build_wheel(ROOT / "dist").relative_to(ROOT))
