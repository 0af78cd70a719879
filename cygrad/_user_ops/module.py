"""Makes the module of a built table. Its operators are registered nowhere else."""

import importlib.util
import json
import os
import sys
import threading
from collections import namedtuple
from collections.abc import Callable
from pathlib import Path
from types import ModuleType, SimpleNamespace
from typing import Any

from cygrad._core.dispatch.binding import Function
from cygrad._core.dispatch.declaration import Declaration
from cygrad._core.dispatch.loading import documented
from cygrad._core.dispatch.operator import Operator
from cygrad._core.registry import ops
from cygrad._core.tensor.tensor import Tensor

_lock = threading.Lock()
os.register_at_fork(
    before=_lock.acquire, after_in_parent=_lock.release, after_in_child=_lock.release
)


def load_module(name: str, folder: Path) -> ModuleType:
    """It stays in `sys.modules`, where pickle finds it, since nodes borrow from its operators."""
    # The core sums gradients with the first operator called `add` that is ever made.
    _ = ops.add
    with _lock:
        if name not in sys.modules:
            sys.modules[name] = _new_module(name, folder)
        return sys.modules[name]


def _new_module(name: str, folder: Path) -> ModuleType:
    module = ModuleType(name, "The operators of a table, as `cygrad.load_ops` compiled them.")
    native = _import_native(f"{name}_nodes", folder)
    generated: dict[str, Any] = {
        "Declaration": Declaration,
        "result_type": lambda operator, fields: _result_type(module, operator, fields),
        "conjugate": _conjugate,
        "ops": ops,
        "own": native.own,
    }
    exec(compile((folder / "declarations.py").read_bytes(), f"<{name}>", "exec"), generated)
    native.formulas += generated["formulas"]

    entries = json.loads((folder / "entries.json").read_bytes())
    overloads: dict[str, list[Operator]] = {}
    in_place: dict[str, list[Operator]] = {}
    for entry, declaration in zip(entries, generated["declarations"], strict=True):
        if declaration.kernel is not None and entry["returns"] != "object":
            declaration = declaration._replace(kernel=_guarded(declaration, entry["returns"]))
        operator = Operator(native.shard, declaration)
        overloads.setdefault(declaration.name, []).append(operator)
        if entry["in_place"]:
            in_place.setdefault(declaration.name, []).append(operator)

    for public, original in ({each: each for each in overloads} | generated["aliases"]).items():
        for suffix, forms in (("", overloads), ("_", in_place)):
            if chosen := tuple(forms.get(original, ())):
                function = Function(public + suffix, chosen, bool(suffix))
                function.__module__ = name
                native.own[public + suffix] = documented(function, chosen, bool(suffix))
    listed = sorted(each for each in native.own if not each.startswith("_"))
    vars(module).update(native.own, __all__=listed, __entries__=entries)
    return module


def _import_native(name: str, folder: Path) -> Any:
    binary = next(folder.glob("*.so"), None)
    if binary is None:  # A table of composites needs no compiler.
        return SimpleNamespace(shard=None, own={}, formulas=[])
    spec = importlib.util.spec_from_file_location(name, binary)
    assert spec is not None and spec.loader is not None
    native = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(native)
    return native


def _result_type(module: ModuleType, operator: str, fields: tuple[str, ...]) -> type:
    made = namedtuple(operator, fields, module=module.__name__)  # type: ignore[misc]
    made.__qualname__ = f"__{operator}({', '.join(fields)})__"  # For pickle; no operator has it.
    return vars(module).setdefault(made.__qualname__, made)


def _conjugate(value: Any) -> Any:
    return value.conj() if isinstance(value, Tensor) else value.conjugate()


def _guarded(declaration: Declaration, returns: str) -> Callable[..., Any]:
    """The core trusts a kernel to give what its signature says, and no view of an argument."""
    kernel, fields = declaration.kernel, getattr(declaration.result_type, "_fields", None)
    assert kernel is not None

    def guarded(*args: Any) -> Any:
        given = kernel(*args)
        results = (given,) if returns == "Tensor" else given
        if not (
            isinstance(results, (tuple, list))
            and all(isinstance(each, Tensor) for each in results)
            and (fields is None or len(results) == len(fields))
        ):
            found = f"{len(given)} values" if isinstance(given, tuple) else type(given).__name__
            raise TypeError(f"the formula of {declaration.signature} gave {found}")
        if declaration.composite or declaration.mutates:
            return given
        unshared = _unshared(results, args)
        return unshared[0] if returns == "Tensor" else unshared

    return guarded


def _unshared(results: Any, args: tuple[Any, ...]) -> list[Tensor]:
    """Copies those that share memory, since a write to one would spoil the other's history."""
    flat = [each for arg in args for each in (arg if isinstance(arg, tuple) else (arg,))]
    taken = {each._storage_id() for each in flat if isinstance(each, Tensor)}
    unshared = []
    for each in results:
        unshared.append(each.clone() if each._storage_id() in taken else each)
        taken.add(each._storage_id())
    return unshared
