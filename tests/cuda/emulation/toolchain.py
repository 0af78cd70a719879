"""Builds the emulated driver, and CUDA kernels as host libraries, with the C++ compiler."""

import ctypes
import fcntl
import functools
import hashlib
import os
import re
import shlex
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

from cygrad._backends.cuda import compiler

HERE = Path(__file__).parent
BACKEND = Path(compiler.__file__).parent
BUILD = HERE.parents[2] / "build" / "emulation"
CXX = shlex.split(os.environ.get("CXX") or "c++")
COMMON = ["-std=c++17", "-fPIC", "-fwrapv", "-pipe", "-w"]
# A GPU faults on a misaligned access, and so does this.
KERNEL = [*COMMON, "-fvisibility=hidden", "-fsanitize=alignment"]
KERNEL += ["-fsanitize-undefined-trap-on-error"]


def run_compiler(*arguments, source=None):
    command = [*CXX, *map(str, arguments)]
    done = subprocess.run(command, input=source, capture_output=True, text=True)
    if done.returncode:
        raise RuntimeError(f"{shlex.join(command)} failed:\n{done.stderr}")


def digest(*parts):
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:16]


@functools.cache
def version():
    banner = subprocess.run([*CXX, "--version"], capture_output=True, check=True).stdout
    own = [(HERE / name).read_bytes() for name in ("device.h", "machine.h")]
    return "host " + digest(banner, KERNEL, own)


@contextmanager
def locked_folder(name):
    folder = BUILD / name
    folder.mkdir(parents=True, exist_ok=True)
    with (folder / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield folder


def toolkit_headers():
    from cuda import pathfinder

    folder = pathfinder.find_nvidia_header_directory("cudart")
    if folder is None:
        raise RuntimeError("The emulated driver needs cuda.h: pip install 'cygrad[cuda-check]'")
    return folder


@functools.cache
def driver():
    """The emulated driver and cuBLAS, in one library."""
    own = [path.read_bytes() for path in sorted(HERE.iterdir()) if path.suffix in (".h", ".cpp")]
    shared = compiler.headers_of('#include "convert.h"')
    key = digest(version(), own, (BACKEND / "driver.h").read_bytes(), shared)
    with locked_folder(f"driver-{key}") as folder:
        if not (folder / "driver.so").exists():
            folders = (BACKEND, BACKEND.parent / "include", toolkit_headers())
            flags = [*COMMON, "-O1", "-shared", "-Wl,-Bsymbolic", *(f"-I{it}" for it in folders)]
            run_compiler(*flags, *sorted(HERE.glob("*.cpp")), "-o", folder / "new.so", "-ldl")
            (folder / "new.so").replace(folder / "driver.so")
    return ctypes.CDLL(str(folder / "driver.so"))


@functools.cache
def precompiled_header():
    """The headers that NVRTC would be given, parsed once for all kernels."""
    with locked_folder(f"headers-{digest(version(), compiler.headers())}") as folder:
        if not (folder / "all.h.gch").exists():
            for name, text in compiler.headers().items():
                (folder / name).write_text(text)
            names = [HERE / "device.h", *(path.name for path in BACKEND.glob("kernels/*.h"))]
            (folder / "all.h").write_text("".join(f'#include "{name}"\n' for name in names))
            run_compiler(*KERNEL, "-x", "c++-header", folder / "all.h", "-o", folder / "new.gch")
            (folder / "new.gch").replace(folder / "all.h.gch")
    return folder / "all.h"


def compile_program(program, capability):
    """Stands for NVRTC: the same text becomes a library that the emulated driver loads."""
    header = precompiled_header()
    names = re.findall(r"__global__ void \S+ (\w+)\(", program)
    source = program + "".join(f"EMULATED_ENTRY({name})\n" for name in names)
    with tempfile.TemporaryDirectory() as folder:
        library = Path(folder, "kernel.so")
        # The process already has the C library, and linking it would double the time.
        flags = [*KERNEL, "-shared", "-nostdlib", "-s", "-include", header, f"-I{header.parent}"]
        run_compiler(*flags, "-x", "c++", "-", "-o", library, source=source)
        return library.read_bytes()
