"""`help()` has a docstring and a true signature for every public name."""

import inspect
import pickle
import pydoc
from collections.abc import Callable

import pytest

import cygrad
from cygrad.nn import functional as F
from tests.api import surface

# Where `**kwargs` is the truth, by the function's own name.
OPEN_ENDED = {
    # One of their keywords is `from`, which Python cannot name.
    "random_", "uniform_",
    # These hand their keywords on to the user's own code.
    "AveragedModel.forward", "DataParallel.forward", "Function.apply", "Function.forward",
    "GradScaler.step", "LazyModuleMixin.__init__", "LazyModuleMixin.initialize_parameters",
    "Module.__init__", "_LazyLayer.initialize_parameters", "_no_forward", "checkpoint",
    "DistributedDataParallel.forward", "handle_torch_function", "skip_init",
    # These take any keyword.
    "Function.__init__", "Identity.__init__", "StackDataset.__init__",
    "UninitializedTensorMixin._refuse",
}  # fmt: skip


def callables_and_properties():
    """Each function, class and member once, with its owner if it is a member."""
    seen = set()
    for path, value in sorted(surface.exported(), key=lambda pair: (pair[0].count("."), pair[0])):
        if callable(value) and surface.is_ours(value) and id(value) not in seen:
            seen.add(id(value))
            yield path, value, None
    for path, cls in sorted(surface.classes().items(), key=lambda pair: len(pair[1].__mro__)):
        for name in sorted(surface.members(cls)):
            value, home = getattr(cls, name), next(c for c in cls.__mro__ if name in vars(c))
            if (callable(value) or inspect.isdatadescriptor(value)) and (home, name) not in seen:
                seen.add((home, name))
                yield f"{path}.{name}", value, cls


def description(name, value, owner):
    if hasattr(value, "_overloads"):  # Its docstring starts with the table's signatures.
        return "".join(each.declaration.doc for each in value._overloads)
    if owner is None:
        return value.__doc__
    bases = [base for base in owner.__mro__ if surface.is_ours(base)]
    if inspect.isdatadescriptor(value) and not isinstance(value, property):
        # A field has no place for a docstring, so its class speaks for it.
        is_mentioned = any(f"`{name}`" in (base.__doc__ or "") for base in bases)
        if is_mentioned or not inspect.isgetsetdescriptor(value):
            return owner.__doc__
    return next(filter(None, (getattr(b, name).__doc__ for b in bases if name in vars(b))), None)


def test_every_module_has_a_docstring():
    assert [each.__name__ for each in surface.modules() if not each.__doc__] == []


def test_every_name_has_a_docstring():
    found = list(callables_and_properties())
    assert len(found) > 1500
    assert [path for path, *rest in found if not description(path.split(".")[-1], *rest)] == []


def test_every_callable_names_its_parameters():
    vague = set()
    for _, value, _ in callables_and_properties():
        is_built_in = isinstance(value, type) and issubclass(value, (BaseException, str))
        if callable(value) and not is_built_in:
            parameters = inspect.signature(value).parameters.values()
            if any(each.kind is each.VAR_KEYWORD for each in parameters):
                function = value.__init__ if isinstance(value, type) else value
                vague.add(getattr(function, "__qualname__", repr(function)).removeprefix("Tensor."))
    assert vague == OPEN_ENDED


x = cygrad.arange(6.0).view(2, 3)
index = cygrad.zeros(1, 3, dtype=cygrad.int64)


@pytest.mark.parametrize(
    ("function", "args", "kwargs"),
    [
        (cygrad.max, (x,), {}),
        (cygrad.max, (x, x), {}),
        (cygrad.max, (x, 0, True), {}),
        (cygrad.max, (), {"input": x, "other": x, "out": cygrad.empty(0)}),
        (cygrad.where, (x > 2,), {}),
        (cygrad.scatter, (x, 0, index), {"value": 1}),
        (cygrad.repeat_interleave, (), {"repeats": index[0]}),
        (cygrad.std, (x, False), {}),
        (cygrad.zeros, (), {"size": (2, 3)}),
        (x.view, (3, 2), {}),
        (x.view, (), {"dtype": cygrad.int32}),
        (x.polygamma, (1,), {}),
    ],
)
def test_the_signature_of_an_operator_fits_each_overload(function, args, kwargs):
    function(*args, **kwargs)
    inspect.signature(function).bind(*args, **kwargs)


@pytest.mark.parametrize(
    ("function", "args", "kwargs"),
    [
        (cygrad.max, (), {}),
        (cygrad.sin, (x, x), {}),
        (cygrad.sin_, (x,), {"out": x}),
        (cygrad.t, (x,), {"out": x}),
        (x.sin, (), {"out": x}),
        (cygrad.zeros, (2,), {"colour": 1}),
        (cygrad.hann_window, (2,), {"out": x}),
    ],
)
def test_the_signature_of_an_operator_refuses_what_it_refuses(function, args, kwargs):
    with pytest.raises(TypeError):
        function(*args, **kwargs)
    with pytest.raises(TypeError):
        inspect.signature(function).bind(*args, **kwargs)


@pytest.mark.parametrize("function", [cygrad.sin, cygrad.linalg.norm, cygrad.fft.fft, F.gelu])
def test_an_operator_passes_for_a_function(function):
    assert isinstance(function, Callable)
    assert f"{function.__name__}(input" in pydoc.plain(pydoc.render_doc(function))
    assert pickle.loads(pickle.dumps(function)) is function
    assert function.__call__(x).equal(function(x))
