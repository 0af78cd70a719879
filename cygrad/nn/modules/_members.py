"""A module's parameters, buffers and submodules: how they are registered, found and listed."""

from collections.abc import Callable, Iterable, Iterator
from typing import TYPE_CHECKING, Any, cast

from cygrad import Tensor
from cygrad.nn._dispatch import CallsForward, registered_attribute, speed_up_attributes
from cygrad.nn.parameter import Buffer, Parameter

if TYPE_CHECKING:
    from cygrad.nn.modules.module import Module

REGISTRIES = ("_parameters", "_buffers", "_modules")


def _joined(prefix: str, name: str) -> str:
    return f"{prefix}.{name}" if prefix else name


def _parameters_of(module: "Members") -> Iterable[tuple[str, Any]]:
    return module._parameters.items()


def _buffers_of(module: "Members") -> Iterable[tuple[str, Any]]:
    return module._buffers.items()


def check_value(module: "Members", name: str, value: Any, kind: str, expected: type) -> None:
    if kind not in module.__dict__:
        raise AttributeError(f"cannot assign {kind[1:]} before Module.__init__() call")
    if value is not None and not isinstance(value, expected):
        wanted = "Module" if expected is Members else expected.__name__
        raise TypeError(
            f"cannot assign '{type(value).__name__}' as {kind[1:-1]} '{name}' "
            f"({wanted} or None expected)"
        )


def _claim(module: "Members", name: str, value: Any, kind: str, expected: type) -> None:
    """Free a name for a member of this kind."""
    check_value(module, name, value, kind, expected)
    module.__dict__.pop(name, None)
    for other in REGISTRIES:
        if other != kind:
            module.__dict__[other].pop(name, None)
    if kind != "_buffers":
        module._non_persistent_buffers_set.discard(name)


def _check_member(module: "Members", name: str, value: Any, kind: str, expected: type) -> None:
    check_value(module, name, value, kind, expected)
    if not isinstance(name, str):
        raise TypeError(f"{kind[1:-1]} name should be a string, not {type(name).__name__}")
    if not name or "." in name:
        raise KeyError(f"{kind[1:-1]} name can't be empty or contain '.', but got '{name}'")
    if name not in module.__dict__[kind] and hasattr(module, name):
        raise KeyError(f"attribute '{name}' already exists")


class Members(CallsForward):
    """The part of `Module` that is a tree of named members."""

    _parameters: dict[str, Any]
    _buffers: dict[str, Any]
    _modules: dict[str, Any]
    _non_persistent_buffers_set: set[str]

    if TYPE_CHECKING:

        def __getattr__(self, name: str) -> Any: ...

    else:
        __getattr__ = registered_attribute

    def __init_subclass__(cls, **kwargs: Any) -> None:
        super().__init_subclass__(**kwargs)
        speed_up_attributes(cls)

    def __setattr__(self, name: str, value: Any) -> None:
        state = self.__dict__
        if isinstance(value, Parameter) or name in state.get("_parameters", ()):
            _claim(self, name, value, "_parameters", Parameter)
            self.register_parameter(name, value)
        elif isinstance(value, Members) or name in state.get("_modules", ()):
            _claim(self, name, value, "_modules", Members)
            self._modules[name] = value
        elif isinstance(value, Buffer):
            _claim(self, name, value, "_buffers", Tensor)
            self.register_buffer(name, cast(Tensor, value), vars(value)["persistent"])
        elif name in state.get("_buffers", ()):
            _claim(self, name, value, "_buffers", Tensor)
            self._buffers[name] = value
        else:
            super().__setattr__(name, value)

    def __delattr__(self, name: str) -> None:
        for kind in REGISTRIES:
            if name in getattr(self, kind):
                del getattr(self, kind)[name]
                self._non_persistent_buffers_set.discard(name)
                return
        super().__delattr__(name)

    def __dir__(self) -> list[str]:
        names = {*super().__dir__(), *self._parameters, *self._buffers, *self._modules}
        return sorted(name for name in names if not name[0].isdigit())

    def register_parameter(self, name: str, param: Parameter | None) -> None:
        """Add a parameter. One that is None is left out of listings and of the state dict."""
        _check_member(self, name, param, "_parameters", Parameter)
        if param is not None and param.grad_fn is not None:
            raise ValueError(f"Cannot assign non-leaf Tensor to parameter '{name}'")
        self._parameters[name] = param

    def register_buffer(self, name: str, tensor: Tensor | None, persistent: bool = True) -> None:
        """Add a tensor that moves with the module but is not trained; saved if `persistent`."""
        _check_member(self, name, tensor, "_buffers", Tensor)
        self._buffers[name] = tensor
        if persistent:
            self._non_persistent_buffers_set.discard(name)
        else:
            self._non_persistent_buffers_set.add(name)

    def add_module(self, name: str, module: "Module | None") -> None:
        """Add a submodule."""
        _check_member(self, name, module, "_modules", Members)
        self._modules[name] = module

    def register_module(self, name: str, module: "Module | None") -> None:
        """The same as `add_module`."""
        self.add_module(name, module)

    def get_submodule(self, target: str) -> "Module":
        """The submodule at a dotted path."""
        module: Any = self
        for name in target.split(".") if target else ():
            module = getattr(module, name)
            if not isinstance(module, Members):
                raise AttributeError(f"`{name}` is not an nn.Module")
        return module

    def set_submodule(self, target: str, module: "Module", strict: bool = False) -> None:
        """Put a module at a dotted path. If `strict`, one must be there already."""
        if not target or not isinstance(module, Members):
            raise ValueError("set_submodule needs a path that is not empty, and an nn.Module")
        path, _, name = target.rpartition(".")
        parent = self.get_submodule(path)
        if strict or hasattr(parent, name):
            parent.get_submodule(name)
        setattr(parent, name, module)

    def get_parameter(self, target: str) -> Parameter:
        """The parameter at a dotted path."""
        path, _, name = target.rpartition(".")
        found = getattr(self.get_submodule(path), name)
        if not isinstance(found, Parameter):
            raise AttributeError(f"`{name}` is not an nn.Parameter")
        return found

    def get_buffer(self, target: str) -> Tensor:
        """The buffer at a dotted path."""
        path, _, name = target.rpartition(".")
        buffers = self.get_submodule(path)._buffers
        if name not in buffers:
            raise AttributeError(f"`{name}` is not a buffer")
        return buffers[name]

    def named_modules(
        self, memo: set[Any] | None = None, prefix: str = "", remove_duplicate: bool = True
    ) -> Iterator[tuple[str, "Module"]]:
        """This module and all below it, parents first, with their paths."""
        memo = set() if memo is None else memo
        if self in memo:
            return
        if remove_duplicate:
            memo.add(self)
        yield prefix, self  # type: ignore[misc]
        for name, child in self._modules.items():
            if child is not None:
                yield from child.named_modules(memo, _joined(prefix, name), remove_duplicate)

    def modules(self, remove_duplicate: bool = True) -> Iterator["Module"]:
        """This module and all below it."""
        return (each for _, each in self.named_modules(remove_duplicate=remove_duplicate))

    def named_children(self) -> Iterator[tuple[str, "Module"]]:
        """The direct submodules, each once, with their names."""
        return self._named_members(lambda module: module._modules.items(), recurse=False)

    def children(self) -> Iterator["Module"]:
        """The direct submodules, each once."""
        return (each for _, each in self.named_children())

    def _named_members(
        self,
        get_members_fn: Callable[[Any], Iterable[tuple[str, Any]]],
        prefix: str = "",
        recurse: bool = True,
        remove_duplicate: bool = True,
    ) -> Iterator[tuple[str, Any]]:
        seen = {id(None): None}
        owners: Iterable[tuple[str, Any]] = [(prefix, self)]
        if recurse:
            owners = self.named_modules(prefix=prefix, remove_duplicate=remove_duplicate)
        for path, owner in owners:
            for name, member in get_members_fn(owner):
                if id(member) not in seen:
                    if remove_duplicate:
                        seen[id(member)] = member
                    yield f"{path}.{name}" if path else name, member

    def named_parameters(
        self, prefix: str = "", recurse: bool = True, remove_duplicate: bool = True
    ) -> Iterator[tuple[str, Parameter]]:
        """The parameters, with their paths."""
        return self._named_members(_parameters_of, prefix, recurse, remove_duplicate)

    def parameters(self, recurse: bool = True) -> Iterator[Parameter]:
        """The parameters, each once."""
        return (each for _, each in self.named_parameters(recurse=recurse))

    def named_buffers(
        self, prefix: str = "", recurse: bool = True, remove_duplicate: bool = True
    ) -> Iterator[tuple[str, Tensor]]:
        """The buffers, with their paths."""
        return self._named_members(_buffers_of, prefix, recurse, remove_duplicate)

    def buffers(self, recurse: bool = True) -> Iterator[Tensor]:
        """The buffers, each once."""
        return (each for _, each in self.named_buffers(recurse=recurse))
