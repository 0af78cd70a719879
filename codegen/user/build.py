"""Generates and compiles a user's table."""

import functools
import shutil
from pathlib import Path

from ..build import INCLUDE, PACKAGE, TABLE
from ..builder.errors import BuildError
from ..builder.extensions import SUFFIX, find_extensions
from ..builder.mirror import copy_if_changed
from ..builder.plan import Planner
from ..builder.schedule import run_plans
from ..builder.toolchain import Toolchain
from ..compiled import compile_entry
from ..fingerprint import fingerprint, interface_files
from ..formulas.calls import Helpers
from ..formulas.general import variable
from ..generate import describe_entries, fill, native_sources, shard_values
from ..model import Table
from ..shards import Shard, split_into_shards
from ..table import read_table
from .reading import read_user_table

_GENERATOR = Path(__file__).parents[1]
# A wheel has the built-in table inside the generator, and a checkout beside it.
_BUILT_IN = (_GENERATOR if (_GENERATOR / TABLE).exists() else _GENERATOR.parent) / TABLE


def build(
    path: Path, content: bytes, name: str, folder: Path, package: Path, expected: str
) -> None:
    """Fill `folder` with declarations.py, entries.json and any compiled module.

    `name` is that of the table's module. `package` holds the running cygrad, which was built with
    the fingerprint `expected`.
    """
    if fingerprint(_BUILT_IN, package) != expected:
        raise BuildError(
            f"the files in {package} are not those that the running cygrad was built from; "
            "restart Python after an upgrade, or run `make build` in a checkout"
        )
    table = read_user_table(path, content, _built_in_table())
    for entry in table.entries:
        entry.family = name
    operators = [compile_entry(entry, table, Helpers(None)) for entry in table.entries]
    (shard,) = split_into_shards(operators, len(operators))
    shard.name = name
    formulas = _set_formulas_aside(shard)
    declarations = fill("user_table.py", formulas=formulas, **shard_values(shard))
    (folder / "declarations.py").write_text(declarations, "utf-8")
    (folder / "entries.json").write_text(describe_entries(table), "utf-8")
    if sources := native_sources(shard, name, Helpers(None), is_users=True):
        binary = _compile(sources, name, folder / "work", package)
        binary.rename(folder / f"{name}_nodes{SUFFIX}")
        shutil.rmtree(folder / "work")


@functools.cache
def _built_in_table() -> Table:
    return read_table(_BUILT_IN)


def _set_formulas_aside(shard: Shard) -> list[str]:
    """Make the gradients of kernels Python functions, which their nodes call by number.

    They may hold any literal, and Cython would give arithmetic on literals the meaning of C.
    """
    formulas: list[str] = []
    for operator in shard.operators:
        for gradient in (
            () if operator.entry.style == "pointwise" else operator.variants[0].gradients
        ):
            wants = ["wants"] if gradient.shared else []
            names = ", ".join([*gradient.grads, *wants, *map(variable, gradient.fields)])
            formulas.append(f"lambda {names}: {gradient.code}")
            gradient.code = f"formulas[{len(formulas) - 1}]({names})"
    return formulas


def _compile(sources: dict[str, str], name: str, root: Path, package: Path) -> Path:
    """With a copy of the interface in `root`, no command needs the path of cygrad or the cache."""
    planner = Planner(root, Toolchain.detect(), (INCLUDE,))
    for source in interface_files(package):
        copy_if_changed(source, root / PACKAGE / source.relative_to(package))
    for file, text in sources.items():
        (root / name).mkdir(exist_ok=True)
        (root / name / file).write_text(text, "utf-8")
    for folder in {each.parent for each in root.rglob("*.p[yx][xd]")} | {root / PACKAGE}:
        for each in (folder, *folder.parents):
            if root in each.parents:
                (each / "__init__.py").touch()
    (extension,) = find_extensions(root, name, ())
    run_plans([planner.plan(extension)], quiet=True)
    return root / extension.binary
