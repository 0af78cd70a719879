"""Compiles CUDA source with NVRTC, and keeps the results on disk."""

import functools
import hashlib
import os
import re
import tempfile
from contextlib import suppress
from pathlib import Path

from cygrad._backends.caches import cache_root

from . import libraries

_HERE = Path(__file__).parent
_HEADER_FOLDERS = (_HERE.parent / "include", _HERE / "kernels")
# Unlike CuPy's options, these leave float32 denormals alone.
_OPTIONS = ("--std=c++17", "--device-as-default-execution-space")
_DIGEST_BYTES = hashlib.sha256().digest_size
MOST_CACHED_BYTES = 1 << 30
_INCLUDE = re.compile(r'#include "(\w+\.h)"')


@functools.cache
def headers() -> dict[str, str]:
    """The text of every header that a kernel may include, by name."""
    paths = [path for folder in _HEADER_FOLDERS for path in sorted(folder.glob("*.h"))]
    return {path.name: path.read_text("utf-8") for path in paths}


def headers_of(program: str) -> dict[str, str]:
    """Those that the program includes, at any depth."""
    found: dict[str, str] = {}
    texts = [program]
    while texts:
        for name in _INCLUDE.findall(texts.pop()):
            if name not in found:
                found[name] = headers().get(name, "")
                texts.append(found[name])
    return found


def cache_folder() -> Path:
    return cache_root() / "cuda"


def compiler_version() -> str:
    return f"NVRTC {libraries.nvrtc().getVersion()}"


def compile_program(program: str, capability: int) -> bytes:
    """Machine code for a GPU, or PTX for its driver to finish if the GPU is newer than NVRTC."""
    nvrtc = libraries.nvrtc()
    target = max((arch for arch in nvrtc.getSupportedArchs() if arch <= capability), default=None)
    if target is None:
        raise RuntimeError(
            f"This GPU (sm_{capability}) is too old for {compiler_version()}. CUDA 12 goes back "
            "to sm_50: uninstall cupy-cuda13x, then pip install 'cygrad[cuda12]'"
        )
    native = target == capability
    # NVRTC has no standard headers; math_base.h declares the integer types for it.
    included = headers() | {"stdint.h": '#include "math_base.h"\n'}
    texts, names = [text.encode() for text in included.values()], [*map(str.encode, included)]
    handle = nvrtc.createProgram(program, "cygrad.cu", texts, names)
    try:
        try:
            architecture = f"-arch={'sm' if native else 'compute'}_{target}"
            nvrtc.compileProgram(handle, [*_OPTIONS, architecture])
        except nvrtc.NVRTCError as error:
            log = nvrtc.getProgramLog(handle)
            raise RuntimeError(f"NVRTC cannot compile a kernel:\n{log}") from error
        # CuPy drops the last byte of either, which it takes for a terminator.
        return bytes(nvrtc.getCUBIN(handle) if native else nvrtc.getPTX(handle)) + b"\0"
    finally:
        nvrtc.destroyProgram(handle)


def image(program: str, capability: int) -> bytes:
    """The compiled program, from the cache if it is there. The cache need not be writable."""
    inputs = (program, capability, _OPTIONS, compiler_version(), headers_of(program))
    name = hashlib.sha256(repr(inputs).encode()).hexdigest()
    with suppress(OSError, RuntimeError):  # RuntimeError: there is no home folder.
        stored = (cache_folder() / name).read_bytes()
        digest, compiled = stored[:_DIGEST_BYTES], stored[_DIGEST_BYTES:]
        if hashlib.sha256(compiled).digest() == digest:
            return compiled
    compiled = compile_program(program, capability)
    with suppress(OSError, RuntimeError):
        _write_atomically(cache_folder() / name, hashlib.sha256(compiled).digest() + compiled)
        if name.startswith("0"):  # Now and then, since it reads the whole folder.
            _prune(cache_folder())
    return compiled


def _prune(folder: Path) -> None:
    """Delete the oldest files, until the rest are within the limit."""
    files = [(path.stat(), path) for path in folder.iterdir()]
    room = MOST_CACHED_BYTES
    for status, path in sorted(files, key=lambda file: -file[0].st_mtime):
        room -= status.st_size
        if room < 0:
            path.unlink(missing_ok=True)


def _write_atomically(path: Path, content: bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    descriptor, temporary = tempfile.mkstemp(dir=path.parent, suffix=".partial")
    try:
        with os.fdopen(descriptor, "wb") as file:
            file.write(content)
        Path(temporary).replace(path)
    finally:
        Path(temporary).unlink(missing_ok=True)
