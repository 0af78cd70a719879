"""The tensors that `functional_call` has put into modules, for code that runs again later."""

import contextlib
import threading
from collections.abc import Iterator
from typing import Any

ABSENT = object()
_NO_CHANGE = contextlib.nullcontext()

# A module's dict, a key, and a value for it or ABSENT.
Entry = tuple[dict[str, Any], str, Any]


class _Running(threading.local):
    displaced: tuple[Entry, ...] = ()  # What each running call will put back, from the outermost.


running = _Running()


def _present(entries: tuple[Entry, ...]) -> tuple[Entry, ...]:
    return tuple((holder, name, holder.get(name, ABSENT)) for holder, name, _ in entries)


def _put(entries: tuple[Entry, ...]) -> None:
    for holder, name, value in entries:
        if value is ABSENT:
            holder.pop(name, None)
        else:
            holder[name] = value


class Substitutions:
    """Those that are in force when it is made."""

    def __init__(self) -> None:
        self._displaced = running.displaced
        self._values = _present(self._displaced) if self._displaced else ()

    def again(self) -> contextlib.AbstractContextManager[None]:
        return self._in_force() if self._displaced or running.displaced else _NO_CHANGE

    @contextlib.contextmanager
    def _in_force(self) -> Iterator[None]:
        outer = running.displaced
        present = _present(outer + self._values)
        _put(outer[::-1] + self._values)
        running.displaced = self._displaced
        try:
            yield
        finally:
            running.displaced = outer
            _put(present)
