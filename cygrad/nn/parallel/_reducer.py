"""Which backward passes average a model's gradients, and how each is followed to its end."""

import threading
import weakref
from typing import Any

import cygrad
from cygrad import Tensor
from cygrad._core.autograd import engine, history
from cygrad._core.autograd.hooks import RemovableHandle, add_hook, hooks_of
from cygrad._core.autograd.node import Node
from cygrad.distributed._groups import ProcessGroup
from cygrad.nn.modules.module import Module
from cygrad.nn.parallel._agreement import shared
from cygrad.nn.parallel._averaging import Averaging, Layout


class _Thread(threading.local):
    latest: "weakref.ref[_Pass] | None" = None


_thread = _Thread()


class _Pass:
    """The end of the outermost backward call, which alone holds it: if that raises, it dies."""

    def __init__(self) -> None:
        self.averagings: dict[Reducer, Averaging] = {}
        self._is_over = False

    @staticmethod
    def running() -> "_Pass | None":
        """This thread's. One that joined another's would return before its gradients were right."""
        found = _thread.latest() if _thread.latest else None
        return None if found is None or found._is_over else found

    @classmethod
    def current(cls) -> "_Pass":
        found = cls.running()
        if found is None:
            found = cls()
            _thread.latest = weakref.ref(found)
            engine.queue_callback(found.finish, outermost=True)
        return found

    def finish(self) -> None:
        self._is_over = True
        # In an order that all ranks share, whichever model each one's graph reached first.
        ordered = sorted(self.averagings.items(), key=lambda pair: pair[0].key)
        try:
            with cygrad.no_grad():
                for _, averaging in ordered:
                    averaging.send_rest()
                for reducer, averaging in ordered:
                    averaging.finish(reducer.as_views)
                    reducer.arrivals.update(averaging.arrivals())
        finally:
            self.__del__()

    def __del__(self) -> None:
        # A traceback made below could revive this object, and the next pass must not join it.
        self._is_over = True
        while self.averagings:
            self.averagings.popitem()[1].abandon()


_Hooks = dict[str, tuple[Node, list[RemovableHandle]]]


def _unhook(hooks: _Hooks) -> None:
    for _, handles in hooks.values():
        for handle in handles:
            handle.remove()


class Reducer:
    """Watches the parameters of one model. Their hooks hold it weakly, and go when it does."""

    def __init__(
        self, module: Module, group: ProcessGroup, bucket_bytes: int, as_views: bool
    ) -> None:
        # A group of its own, since when a bucket leaves varies among the program's collectives.
        self._module, self._group = module, group._duplicate()
        self._bucket_bytes, self.as_views = bucket_bytes, as_views
        self.key = self._group._channel.key if self._group._channel else ()
        self.is_enabled = True  # False inside `no_sync`.
        self.arrivals: dict[str, int] = {}  # How often each parameter's node ran in the last pass.
        self._forward_syncs = True  # Whether the latest recorded forward was outside `no_sync`.
        self._is_fresh = False  # Whether no pass has averaged since that forward.
        self._layout = Layout([], bucket_bytes)
        self._hooks: _Hooks = {}
        weakref.finalize(self, _unhook, self._hooks).atexit = False
        self._watch()

    def _watch(self) -> dict[str, Tensor]:
        """Hook the parameters that are trained now, and return them."""
        members = shared(self._module, self._module.named_parameters())
        trained = {name: each for name, each in members if each.requires_grad and each.is_leaf}
        for name, parameter in trained.items():
            node, _ = history.gradient_edge(parameter)
            if name in self._hooks:
                if self._hooks[name][0] is node:
                    continue
                _unhook({name: self._hooks[name]})
            self._hooks[name] = node, self._hook(name, node)
        return trained

    def _hook(self, name: str, node: Node) -> list[RemovableHandle]:
        weak = weakref.ref(self)

        def join() -> Averaging | None:
            reducer = weak()
            return None if reducer is None else reducer._join()

        def arrive(_: Any, grads: tuple[Tensor | None]) -> None:
            if (averaging := join()) is not None:
                with cygrad.no_grad():
                    averaging.arrive(name, grads[0] is not None)

        return [node.register_hook(arrive), add_hook(hooks_of(node).when_targeted, join)]

    def after_forward(self, outputs: list[Tensor]) -> None:
        """Take note of a recorded forward, and of those of its outputs that have history."""
        self._watch()
        self._forward_syncs = self._is_fresh = self.is_enabled
        weak = weakref.ref(self)

        # A rank whose graph reaches no parameter at all must still take part.
        def hook(_: Tensor | None) -> None:
            reducer = weak()
            if reducer is not None and reducer._open() is None:
                nodes = {node for node, _ in reducer._hooks.values()}
                if engine.accumulates_into(nodes):
                    reducer._begin()

        for output in outputs if self.is_enabled else ():
            output.register_hook(hook)

    def _open(self) -> Averaging | None:
        running = _Pass.running()
        return None if running is None else running.averagings.get(self)

    def _join(self) -> Averaging | None:
        """The running pass's averaging, which a parameter starts if no output has."""
        averaging = self._open()
        if averaging is None and self._forward_syncs and (self._is_fresh or self.is_enabled):
            return self._begin()
        return averaging

    def _begin(self) -> Averaging | None:
        trained = self._watch()
        if not trained:
            return None
        if Layout.form_of(list(trained.items())) != self._layout.form:
            self._layout = Layout(list(trained.items()), self._bucket_bytes)
        # A guess from the last pass, so that an unused parameter does not hold its bucket up.
        expected = [
            self.arrivals.get(name, 1) or int(engine.will_execute(self._hooks[name][0]))
            for name in trained
        ]
        occasion = "backward" if self._is_fresh else "a further backward"
        averaging = Averaging(self._group, self._layout, trained, expected, occasion)
        _Pass.current().averagings[self], self._is_fresh = averaging, False
        return averaging
