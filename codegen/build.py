"""Generate cygrad's operators from the table, and compile the modules that changed."""

import argparse
import compileall
import shutil
import sys
import time
from collections.abc import Sequence
from pathlib import Path

from .builder.errors import BuildError
from .builder.extensions import SUFFIX, find_extensions, remove_orphans
from .builder.mirror import copy_if_changed, mirror_sources
from .builder.plan import STEPS, Planner
from .builder.schedule import run_plans
from .builder.steps import locked
from .builder.toolchain import Toolchain

PACKAGE = "cygrad"
TABLE = "derivatives.yaml"
INCLUDE = Path(PACKAGE, "_backends", "include")
_SOURCES_LOCK = Path("build", "sources.lock")


def build(
    root: Path,
    name_parts: Sequence[str] = (),
    toolchain: Toolchain | None = None,
    *,
    strict: bool = False,
) -> list[str]:
    """Generate and compile in place. Return the names of the modules that needed work."""
    if not name_parts or any(map(_names_generated_code, name_parts)):
        _generate(root)
    built = compile_package(root, name_parts, toolchain, strict=strict)
    # Where Python may not write bytecode, every import would compile the generated modules again.
    compileall.compile_dir(root / PACKAGE, quiet=2)
    return built


def compile_package(
    root: Path,
    name_parts: Sequence[str] = (),
    toolchain: Toolchain | None = None,
    *,
    strict: bool = False,
) -> list[str]:
    """Compile the .pyx files as they stand. Return the names of the modules that needed work."""
    root = root.resolve()
    planner = Planner(root, toolchain or Toolchain.detect(), (INCLUDE,))
    with locked(root / _SOURCES_LOCK):
        remove_orphans(root / PACKAGE)
        extensions = find_extensions(root, PACKAGE, tuple(name_parts))
        plans = [planner.plan(extension) for extension in extensions]
    built = run_plans(plans)
    if strict and (warnings := [text for x in plans if (text := x.translation.last_warnings())]):
        raise BuildError("\n".join([*warnings, "Cython warned, and this build is strict"]))
    return built


def copy_project(root: Path, label: str, *, borrow: bool = False) -> Path:
    """Update the copy of the sources in build/`label`, and return it as a root to build in.

    With `borrow` it starts from what has been built in `root`, and each step checks if that fits.
    """
    copy = root / "build" / label
    with locked(root / _SOURCES_LOCK), locked(copy / _SOURCES_LOCK):
        mirror_sources(root / PACKAGE, copy / PACKAGE)
        if (root / TABLE).exists():
            copy_if_changed(root / TABLE, copy / TABLE)
        mirror_sources(root / "codegen", copy / "codegen")  # For `load_ops` in the copy.
        if borrow and (root / STEPS).is_dir():
            shutil.copytree(root / STEPS, copy / STEPS, dirs_exist_ok=True)
            for binary in (root / PACKAGE).rglob(f"*{SUFFIX}"):
                copy_if_changed(binary, copy / binary.relative_to(root))
    return copy


def _names_generated_code(part: str) -> bool:
    return "_generated" in part or part in f"{PACKAGE}._generated."


def _generate(root: Path) -> None:
    # Building hand-written modules alone needs neither the generator nor its dependencies.
    from .errors import TableError  # noqa: PLC0415
    from .generate import generate  # noqa: PLC0415

    with locked(root / _SOURCES_LOCK):
        try:
            generate(root / TABLE, root / PACKAGE)
        except TableError as error:
            raise BuildError(str(error)) from None


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m codegen.build", description=__doc__)
    parser.add_argument(
        "name_parts",
        nargs="*",
        metavar="NAME_PART",
        help="build only the modules whose names contain one of these; "
        "the table is then read only if one of them names _generated",
    )
    parser.add_argument(
        "--sanitize",
        action="store_true",
        help="build a copy in build/sanitize, with AddressSanitizer and UBSan",
    )
    parser.add_argument(
        "--strict", action="store_true", help="fail if Cython warns, or did in an earlier build"
    )
    arguments = parser.parse_args()
    root = Path()
    if not (root / PACKAGE).is_dir():
        parser.error(f"run this in the folder that holds {PACKAGE}/ and {TABLE}")
    started = time.monotonic()
    try:
        if arguments.sanitize:
            root = copy_project(root, "sanitize")
        toolchain = Toolchain.detect(sanitize=arguments.sanitize)
        built = build(root, arguments.name_parts, toolchain, strict=arguments.strict)
    except BuildError as error:
        print(error, file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130
    seconds = time.monotonic() - started
    print(f"built {len(built)} module(s) in {seconds:.1f} s" if built else "up to date")
    return 0


if __name__ == "__main__":
    sys.exit(main())
