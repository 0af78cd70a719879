"""Compiles and loads a user's own table of operators."""

import functools
import hashlib
import importlib
import importlib.machinery
import importlib.util
import os
import platform
import sys
import tempfile
import warnings
from pathlib import Path
from types import ModuleType

from cygrad._generated import BUILD
from cygrad._user_ops.cache import CacheError, cached
from cygrad._user_ops.module import load_module
from cygrad._version import __version__

_PACKAGE = Path(__file__).parents[1]
_GENERATOR = "cygrad_codegen"


def load_ops(path: str | os.PathLike[str]) -> ModuleType:
    """Compile the table of operators in a YAML file, and return a module of them.

    They have all that built-in operators have: a fused backward pass, higher orders, tangents,
    `vmap` and CUDA. The build is cached on disk, so a table is compiled once until it changes.

    A mistake in the table raises ValueError, with its line. A missing C++ compiler raises
    RuntimeError.
    """
    file = Path(os.fsdecode(path))
    content = file.read_bytes()
    name = f"cygrad_ops_{hashlib.sha256(_environment() + content).hexdigest()[:24]}"
    module = sys.modules.get(name) or _load(name, file, content)
    module.__file__ = str(file.absolute())
    return module


@functools.cache
def _environment() -> bytes:
    """What decides, beside the table, whether a compiled module may be loaded here."""
    # Not from sysconfig, which gives None to a second thread while the first fills it in.
    python = sys.version, importlib.machinery.EXTENSION_SUFFIXES
    system = sys.platform, platform.machine(), platform.libc_ver()
    return repr((__version__, BUILD, python, system)).encode()


def _load(name: str, file: Path, content: bytes) -> ModuleType:
    build = functools.partial(_build, file, content, name)
    try:
        return load_module(name, cached(name, build))
    except (CacheError, ImportError) as error:  # The latter where the cache may hold no programs.
        if isinstance(error, ModuleNotFoundError):
            raise
        cause = error
    with tempfile.TemporaryDirectory(prefix="cygrad-") as scratch:
        build(Path(scratch))
        module = load_module(name, Path(scratch))
    warnings.warn(
        f"{file} will be compiled again by each process, because the cache cannot be used "
        f"({cause}); set CYGRAD_CACHE_DIR to a writable folder",
        RuntimeWarning,
        stacklevel=3,
    )
    return module


def _build(file: Path, content: bytes, name: str, folder: Path) -> None:
    generator = _import_generator()
    try:
        generator.build(file, content, name, folder, _PACKAGE, BUILD)
    except generator.TableError as error:
        raise ValueError(str(error)) from None
    except generator.BuildError as error:
        raise RuntimeError(f"cannot compile {file}: {error}") from None


def _import_generator() -> ModuleType:
    """In a checkout it is the folder `codegen`, a name that may mean anything on the path."""
    source = _PACKAGE.with_name("codegen") / "__init__.py"
    if _GENERATOR not in sys.modules and _PACKAGE.with_name("derivatives.yaml").exists():
        spec = importlib.util.spec_from_file_location(_GENERATOR, source)
        assert spec is not None
        sys.modules.setdefault(_GENERATOR, importlib.util.module_from_spec(spec))
    return importlib.import_module(f"{_GENERATOR}.user")
