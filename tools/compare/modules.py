"""Hold every module equal to PyTorch's, after loading its state dict.

A case builds a module and calls it, in both libraries. Two steps of training and one of evaluation
must give the same outputs, gradients and state. Names on the command line select cases.
"""

import inspect
import re
import sys
import warnings
from collections.abc import Iterator
from typing import Any

import numpy as np
import torch

import cygrad
from tools.compare._module_cases import ABSTRACT, CASES, RANDOM_IN_TRAINING

# Even in float64, some of PyTorch's gradients have float32 constants.
TOLERANCE: dict[str, Any] = {"rtol": 1e-7, "atol": 1e-9}
# Their text leaves out the names of PyTorch's internal classes and its stray indentation.
OTHER_REPR = ("Attention", "Transformer", "Parameter")


def scope(library: Any, seed: int) -> dict[str, Any]:
    """The names that a case may use. Equal seeds give both libraries equal tensors."""
    rng = np.random.default_rng(seed)
    leaves = []

    def leaf(values: Any) -> Any:
        leaves.append(library.tensor(values, requires_grad=True))
        return leaves[-1]

    return {
        **vars(library.nn),
        **vars(library.nn.utils.rnn),
        "torch": library,
        "t": library.tensor,
        "leaves": leaves,
        "x": lambda *shape: leaf(rng.normal(size=shape)),
        "p": lambda *shape: leaf(rng.uniform(0.1, 0.9, shape)),
        "const": lambda *shape: library.tensor(rng.uniform(0.1, 0.9, shape)),
        "index": lambda limit, *shape: library.tensor(rng.integers(limit, size=shape)),
        "signs": lambda *shape: library.tensor(rng.choice([-1.0, 1.0], shape)),
        "later": lambda *shape: library.tensor(np.triu(np.ones(shape, bool), 1)),
        "call": lambda *args, **kwargs: (args, kwargs),
    }


def tensors_in(value: Any) -> list[Any]:
    if isinstance(value, tuple | list):
        return [tensor for each in value for tensor in tensors_in(each)]
    return [] if value is None else [value]


def observe(library: Any, module: Any, arguments: str, trains: bool) -> Iterator[tuple[str, Any]]:
    for step, training in enumerate([trains, trains, False]):
        names = scope(library, step)
        args, kwargs = eval(f"call({arguments})", names)
        module.train(training).zero_grad()
        outputs = tensors_in(module(*args, **kwargs))
        terms = [(y * names["const"](*y.shape)).sum() for y in outputs if y.requires_grad]
        library.stack(terms).sum().backward()
        yield from ((f"step {step}, output {i}", y) for i, y in enumerate(outputs))
        yield from ((f"step {step}, input {i}", x.grad) for i, x in enumerate(names["leaves"]))
        for name, parameter in module.named_parameters():
            yield f"step {step}, gradient of {name}", parameter.grad
            if parameter.grad is not None:
                parameter.data -= 0.05 * parameter.grad
        yield from ((f"step {step}, {name}", each) for name, each in module.state_dict().items())


def as_array(tensor: Any) -> np.ndarray:
    return np.array(np.nan if tensor is None else tensor.detach().numpy())


def compare(constructor: str, arguments: str) -> None:
    ours, theirs = (eval(constructor, scope(library, 9)) for library in (cygrad, torch))
    if "Lazy" in constructor:
        for library, module in ((cygrad, ours), (torch, theirs)):
            eval(f"module({arguments})", scope(library, 9) | {"module": module})
    if not any(word in constructor for word in OTHER_REPR):
        assert repr(ours) == repr(theirs), f"prints as {ours!r}, not as {theirs!r}"
    for parameter in theirs.parameters():
        parameter.data += 0.1 * torch.randn_like(parameter)
    ours.load_state_dict({k: cygrad.tensor(as_array(v)) for k, v in theirs.state_dict().items()})
    trains = not re.search(RANDOM_IN_TRAINING, constructor)
    seen = observe(cygrad, ours, arguments, trains), observe(torch, theirs, arguments, trains)
    for (name, actual), (their_name, expected) in zip(*seen, strict=True):
        assert name == their_name, f"has {name} in the place of {their_name}"
        np.testing.assert_allclose(
            as_array(actual), as_array(expected), err_msg=name, strict=True, **TOLERANCE
        )


def compare_initial_values(constructor: str) -> None:
    """Fresh states must hold the same constants, and random values of about the same spread."""
    ours, theirs = (eval(constructor, scope(lib, 0)).state_dict() for lib in (cygrad, torch))
    for name, tensor in theirs.items():
        actual, expected = as_array(ours[name]), as_array(tensor)
        slack = 6 * expected.std() / expected.size**0.5
        for moment in (np.mean, np.std):
            assert abs(moment(actual) - moment(expected)) <= slack, f"{name} starts differently"


def compare_signature(name: str) -> None:
    def parameters(library: Any) -> list[Any]:
        found = inspect.signature(getattr(library.nn, name).__init__).parameters.values()
        return [(p.name, p.kind, None if callable(p.default) else p.default) for p in found]

    ours, theirs = parameters(cygrad), parameters(torch)
    if not any(each[0] == "args" for each in ours + theirs):
        assert ours == [each for each in theirs if each[0] not in ("min_value", "max_value")], ours


def require_case(name: str) -> None:
    assert any(re.search(rf"\b{name}\(", each) for each, _ in CASES), "has no case"


def checks() -> Iterator[tuple[Any, ...]]:
    yield from ((compare, *case) for case in CASES)
    for constructor in (
        "Linear(40, 300)", "Bilinear(20, 5, 200)", "Conv2d(8, 200, 3, groups=2)", "PReLU(3)",
        "ConvTranspose1d(20, 200, 3)", "Embedding(50, 20)", "LSTM(9, 80, proj_size=5)",
        "GRUCell(9, 80)", "BatchNorm1d(3)", "LayerNorm(3)", "Transformer(128, 2, 1, 1, 200)",
        "MultiheadAttention(200, 2, kdim=9, add_bias_kv=True)",
    ):  # fmt: skip
        yield compare_initial_values, constructor
    for name, each in vars(cygrad.nn).items():
        if isinstance(each, type) and issubclass(each, cygrad.nn.Module) and name not in ABSTRACT:
            yield require_case, name
            yield compare_signature, name


def main() -> int:
    words = sys.argv[1:]
    selected = [each for each in checks() if not words or any(w in each[1] for w in words)]
    dtypes = {library: library.get_default_dtype() for library in (cygrad, torch)}
    failures = 0
    for library in dtypes:
        library.set_default_dtype(library.float64)
        library.manual_seed(0)
    with warnings.catch_warnings(action="ignore"):
        for check, *arguments in selected:
            try:
                check(*arguments)
            except Exception as error:
                failures += 1
                print(f"FAILED {' on '.join(arguments)}: {type(error).__name__}: {error}"[:600])
    for library, dtype in dtypes.items():
        library.set_default_dtype(dtype)
    print(f"modules: {len(selected) - failures} of {len(selected)} checks agree with PyTorch")
    return int(failures > 0)
