"""Cross-compile cygrad for aarch64 Linux, and test it under qemu-user, all in build/arm.

It needs aarch64-linux-gnu-g++ and qemu-aarch64-static (Debian's g++-aarch64-linux-gnu and
qemu-user-static), and micromamba, which fetches an Arm Python from conda-forge.
Arguments go to pytest, in place of the default tests.
"""

import dataclasses
import os
import shlex
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

import numpy as np

from codegen.build import PACKAGE, build, copy_project
from codegen.builder.errors import BuildError
from codegen.builder.extensions import SUFFIX
from codegen.builder.mirror import copy_if_changed, mirror_sources
from codegen.builder.plan import STEPS
from codegen.builder.toolchain import Toolchain
from tools.build_wheel import PIP
from tools.develop import requirements
from tools.install_check import ROOT, run

COMPILER, EMULATOR, INSTALLER = "aarch64-linux-gnu-g++", "qemu-aarch64-static", "micromamba"
PROCESSOR = "neoverse-n1"  # NEON and no SVE, like Apple's.
TESTS = ("tests/table", "tests/cpu", "tests/test_math_accuracy.py")
TEST_PACKAGES = ("hypothesis", "mpmath", "pytest", "pytest-xdist")

VERSION = sysconfig.get_python_version()
PREFIX = ROOT / "build" / "arm" / "python"
SITE = PREFIX / "lib" / f"python{VERSION}" / "site-packages"
ARM_SUFFIX = f".{sys.implementation.cache_tag}-aarch64-linux-gnu.so"


def install_python() -> None:
    """With the versions of Python and NumPy that run the build."""
    pins = f"python={VERSION}", f"numpy=={np.__version__}"
    wanted = [*pins, *requirements("build"), *TEST_PACKAGES]
    receipt = PREFIX / "installed.txt"
    if receipt.exists() and receipt.read_text().splitlines() == wanted:
        return
    shutil.rmtree(PREFIX, ignore_errors=True)
    create = ("create", "--quiet", "--yes", "--no-pyc", "--platform=linux-aarch64")
    channel = ("--override-channels", "--channel=conda-forge")
    run(INSTALLER, *create, *channel, "--prefix", PREFIX, wanted[0], cwd=ROOT)
    platforms = [f"--platform=manylinux{glibc}_aarch64" for glibc in ("2014", "_2_28")]
    install = ("install", "--only-binary=:all:", "--no-warn-conflicts", *platforms)
    run(sys.executable, *PIP, *install, "--upgrade", "--target", SITE, *wanted[1:], cwd=ROOT)
    receipt.write_text("\n".join(wanted))


def emulated_python() -> Path:
    """A script that is also its own `sys.executable`, so subprocesses need no binfmt_misc."""
    libc = subprocess.check_output([COMPILER, "-print-file-name=libc.so.6"], text=True).strip()
    emulator = shlex.join([EMULATOR, "-cpu", PROCESSOR, "-L", str(Path(libc).resolve().parents[1])])
    python = shlex.quote(str(PREFIX / "bin" / f"python{VERSION}"))
    script = PREFIX / "bin" / "emulated-python"
    script.write_text(f'#!/bin/sh\nexec {emulator} -0 "$0" {python} "$@"\n')
    script.chmod(0o755)
    return script


def cross_compile() -> Path:
    # A first build takes Cython's output from the checkout.
    root = copy_project(ROOT, "arm", borrow=not (ROOT / "build" / "arm" / STEPS).exists())
    folders = PREFIX / "include" / f"python{VERSION}", SITE / "numpy" / "_core" / "include"
    includes = tuple(word for folder in folders for word in ("-isystem", str(folder)))
    build(root, toolchain=dataclasses.replace(Toolchain.detect(), system_includes=includes))
    # The builder names modules for the Python that runs it.
    for binary in (root / PACKAGE).rglob(f"*{SUFFIX}"):
        copy_if_changed(binary, binary.with_name(binary.name.replace(SUFFIX, ARM_SUFFIX)))
    return root


def main() -> None:
    if missing := [name for name in (COMPILER, EMULATOR, INSTALLER) if not shutil.which(name)]:
        sys.exit(f"cannot find {', '.join(missing)}\n\n{__doc__}")
    os.environ["CXX"] = COMPILER  # Some tests compile too.
    install_python()
    try:
        root = cross_compile()
    except BuildError as error:
        sys.exit(str(error))
    mirror_sources(ROOT / "tests", root / "tests")
    copy_if_changed(ROOT / "pyproject.toml", root / "pyproject.toml")
    pytest = ("-m", "pytest", "-q", "-nauto", "--maxprocesses=8")
    run(emulated_python(), *pytest, *(sys.argv[1:] or TESTS), cwd=root)


if __name__ == "__main__":
    main()
