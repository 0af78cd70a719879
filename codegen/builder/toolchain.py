"""The C++ compiler, its flags, and the versions that a build's results depend on."""

import os
import shlex
import subprocess
import sys
import sysconfig
from dataclasses import dataclass
from pathlib import Path

import Cython
import numpy as np

from .errors import BuildError

_COMMON = (
    "-std=c++17",
    "-fPIC",
    "-ftree-vectorize",
    "-fno-trapping-math",
    "-fno-math-errno",
    "-fwrapv",
    "-ffp-contract=fast",
    "-fvisibility=hidden",
    "-pthread",
    "-DNDEBUG",
    "-DNPY_NO_DEPRECATED_API=NPY_2_0_API_VERSION",
    "-DNPY_TARGET_VERSION=NPY_2_0_API_VERSION",
    "-DCYTHON_CLINE_IN_TRACEBACK=0",
)
# GCC's -O2 vectorises only trivial loops, and a second, narrower copy of each costs build time.
_GCC = ("--param", "vect-epilogues-nomask=0", "-fvect-cost-model=dynamic")
_SANITIZERS = ("-fsanitize=address,undefined", "-fno-sanitize-recover=undefined")
# Cython reads NumPy's declarations. What it writes suits every compiler and every Python.
TRANSLATOR_VERSIONS = f"{Cython.__version__}\n{np.__version__}"


@dataclass(frozen=True)
class Toolchain:
    compiler: tuple[str, ...]
    compile_flags: tuple[str, ...]
    link_flags: tuple[str, ...]
    # These move with the environment, so `versions` stands for them in a step's key.
    system_includes: tuple[str, ...]
    versions: str

    @classmethod
    def detect(cls, *, sanitize: bool = False) -> "Toolchain":
        compiler, banner = _find_compiler(os.environ.get("CXX", "").strip() or "c++")
        if not Path(sysconfig.get_path("include"), "Python.h").exists():
            raise BuildError(
                f"Python.h is not in {sysconfig.get_path('include')}; install Python's headers, "
                "which Linux distributions call python3-dev or python3-devel"
            )
        macos = sys.platform == "darwin"
        compile_flags = [*_COMMON, *(_GCC if "Free Software Foundation" in banner else ())]
        link_flags = ["-pthread"]
        link_flags += ["-bundle", "-undefined", "dynamic_lookup"] if macos else ["-shared"]
        if sanitize:
            compile_flags += ["-O1", "-g1", "-fno-omit-frame-pointer", *_SANITIZERS]
            link_flags += _SANITIZERS
        else:
            compile_flags += ["-O2", "-g0"]
            link_flags.append("-Wl,-x" if macos else "-s")
        folders = sysconfig.get_path("include"), sysconfig.get_path("platinclude"), np.get_include()
        return cls(
            compiler,
            tuple(compile_flags),
            tuple(link_flags),
            tuple(word for folder in dict.fromkeys(folders) for word in ("-isystem", folder)),
            "\n".join([banner, sys.version, TRANSLATOR_VERSIONS]),
        )


def is_versioned(path: Path) -> bool:
    """Tell whether a file belongs to Cython or NumPy, whose versions stand for its content."""
    return any(path.is_relative_to(tool.__path__[0]) for tool in (Cython, np))


def _find_compiler(command: str) -> tuple[tuple[str, ...], str]:
    """The words of the command, and what it says of its version."""
    try:
        compiler = tuple(shlex.split(command))
        return compiler, subprocess.run(
            [*compiler, "--version"],
            capture_output=True,
            text=True,
            check=True,
            env={**os.environ, "LC_ALL": "C"},
        ).stdout
    except (OSError, ValueError, subprocess.CalledProcessError) as error:
        raise BuildError(
            f"cannot run the C++ compiler {command!r} ({error}); "
            "install g++ or clang++, or name one in CXX"
        ) from None
