"""Runs a checkpoint's pickle: safely, or with all that `pickle` can do."""

import io
import pickle
import sys
from collections.abc import Collection
from typing import IO, Any, NamedTuple

from cygrad.serialization import _legacy, _names
from cygrad.serialization._budget import Budget
from cygrad.serialization._contents import Contents
from cygrad.serialization._machine import Machine
from cygrad.serialization._memory import Placer
from cygrad.serialization._rebuilding import Rebuilder
from cygrad.serialization._safe import SafeUnpickler, lacking
from cygrad.serialization._source import Source


class Rules(NamedTuple):
    placer: Placer
    allowed: list[Any]
    pickle_module: Any  # None for the safe way.
    keywords: dict[str, Any]


def load(contents: Contents, rules: Rules) -> Any:
    rebuilder = _rebuilder(contents, rules.placer)
    try:
        if rules.pickle_module is None:
            safe = _safe_unpickler(contents, rebuilder, rules)
            value, made = safe.load(contents.open_pickle())
        else:
            value, made = _load_trusted(contents.open_pickle(), rebuilder, rules)
    finally:
        vars(rebuilder).clear()  # It is in a cycle, which must not keep the storages alive.
    _translate(made)
    return value


def unsafe_names(contents: Contents, allowed: list[Any]) -> list[str]:
    rules = Rules(Placer("cpu"), allowed, None, {})
    safe = _safe_unpickler(contents, _rebuilder(contents, rules.placer), rules)
    scanner = Machine(contents.pickle_size, Budget(contents.size))
    scanner.read(contents.open_pickle())
    return [".".join(each) for each in scanner.names if safe.admits(*each) is None]


def _rebuilder(contents: Contents, placer: Placer) -> Rebuilder:
    return Rebuilder(contents.fetch, placer, contents.byte_order, contents.reversed_views)


def _safe_unpickler(contents: Contents, rebuilder: Rebuilder, rules: Rules) -> SafeUnpickler:
    budget = Budget(contents.size)
    return SafeUnpickler(rebuilder, contents.pickle_size, rules.allowed, budget, **rules.keywords)


def _load_trusted(stream: IO[bytes], rebuilder: Rebuilder, rules: Rules) -> tuple[Any, Any]:
    class Unpickler(rules.pickle_module.Unpickler):  # type: ignore[name-defined]
        def persistent_load(self, identity: Any) -> Any:
            return rebuilder.persistent(identity)

        def find_class(self, module: str, name: str) -> Any:
            if module.partition(".")[0] != "torch":
                return super().find_class(module, name)
            if (module, name) == ("torch.storage", "_load_from_bytes"):  # From plain `pickle`.
                return lambda data: load(_legacy.read(Source.rest_of(io.BytesIO(data))), rules)
            found = rebuilder.find(module, name)
            if found is None and module.startswith(("torch.nn.", "torch.utils.")):
                from cygrad.serialization._modules import STAND_INS  # noqa: PLC0415

                found = STAND_INS.get((module, name))
            if found is None and (found := _names.find(module, name)) is None:
                raise lacking(module, name)
            return found

    unpickler = Unpickler(stream, **rules.keywords)
    try:
        value = unpickler.load()
    except (pickle.UnpicklingError, EOFError):
        raise
    except Exception as error:  # The code that the file ran has raised this.
        rules.placer.failure = error
        raise
    return value, unpickler.memo.copy().values()


def _translate(made: Collection[Any]) -> None:
    """Give whole modules and schedulers the attributes that cygrad's have."""
    if schedulers := sys.modules.get("cygrad.optim.lr_scheduler"):
        for each in made:
            if issubclass(type(each), schedulers.ChainedScheduler):  # PyTorch's counts no steps.
                vars(each).setdefault("last_epoch", getattr(each._schedulers[0], "last_epoch", 0))
    if "cygrad.nn" in sys.modules:
        from cygrad.serialization import _modules  # noqa: PLC0415

        for each in made:
            if issubclass(type(each), _modules.TRANSLATED):
                _modules.make_ours(each)
