"""Blocks that choose what nodes keep in place of the tensors that they save."""

import contextlib
import threading
from collections.abc import Callable, Iterator
from typing import Any

from cygrad._core.dispatch import modes
from cygrad._core.tensor.tensor import Tensor


class _ThreadState(threading.local):
    hooks_refusal: str | None = None


_thread = _ThreadState()


class saved_tensors_hooks:
    """A block in which nodes keep `pack_hook(tensor)` in place of each tensor that they save.

    `unpack_hook` turns that back into a tensor each time it is needed. Of nested blocks, only the
    innermost applies.
    """

    def __init__(
        self, pack_hook: Callable[[Tensor], Any], unpack_hook: Callable[[Any], Tensor]
    ) -> None:
        for hook in (pack_hook, unpack_hook):
            if not callable(hook):
                raise TypeError(f"a hook must be callable, but got {type(hook).__name__}")
        self.pack_hook = pack_hook
        self.unpack_hook = unpack_hook
        # By thread, because a model may hold one block that several threads enter.
        self._outer: dict[int, list[Any]] = {}

    def __enter__(self) -> None:
        if _thread.hooks_refusal is not None:
            raise RuntimeError(_thread.hooks_refusal)
        stack = self._outer.setdefault(threading.get_ident(), [])
        stack.append(modes.swap_saved_hooks((self.pack_hook, self.unpack_hook)))

    def __exit__(self, *exc_info: object) -> None:
        thread = threading.get_ident()
        modes.swap_saved_hooks(self._outer[thread].pop())
        if not self._outer[thread]:
            del self._outer[thread]


@contextlib.contextmanager
def disable_saved_tensors_hooks(error_message: str) -> Iterator[None]:
    """A block that saved-tensor hooks may neither enclose nor be entered in."""
    active = modes.swap_saved_hooks(None)
    if active is not None:
        modes.swap_saved_hooks(active)
        raise RuntimeError(error_message)
    outer, _thread.hooks_refusal = _thread.hooks_refusal, error_message
    try:
        yield
    finally:
        _thread.hooks_refusal = outer
