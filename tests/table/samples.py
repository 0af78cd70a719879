"""Calls of each entry of the table, as functions of their tensors."""

import os
import zlib
from pathlib import Path

import numpy as np
import pytest

import cygrad
from codegen.formulas.folding import variants_of
from codegen.model import ParameterType
from codegen.table import read_table
from cygrad._core.binding import Function
from cygrad._core.registry import ops
from tests.table.makers import DOMAINS, Makers

DEVICE = os.environ.get("CYGRAD_TEST_DEVICE", "cpu")
TABLE = read_table(Path(__file__).parents[2] / "derivatives.yaml")
# For the first tensor, then for the others.
SHAPES = [((2, 3), (2, 3)), ((2, 1), (3,)), ((), ()), ((0, 2), (1, 2)), ((3,), ())]


def each_entry(condition=lambda entry: True):
    chosen = [entry for entry in TABLE.entries if condition(entry)]
    return pytest.mark.parametrize("entry", chosen, ids=lambda entry: entry.signature.full_name)


def inexact_dtypes(entry):
    """A composite is tried on complex inputs only if it names its dtypes."""
    kinds = {"float": cygrad.float64, "complex": cygrad.complex128}
    if entry.style == "composite" and len(entry.kinds) == 4:
        return [cygrad.float64]
    return [dtype for kind, dtype in kinds.items() if kind in entry.kinds]


def tensors_in(value):
    if isinstance(value, cygrad.Tensor):
        return [value]
    if isinstance(value, dict):
        value = list(value.values())
    nested = isinstance(value, (list, tuple))
    return [tensor for each in value for tensor in tensors_in(each)] if nested else []


def is_inexact(tensor):
    return tensor.is_floating_point() or tensor.is_complex()


def _substitute(value, replacements):
    if isinstance(value, cygrad.Tensor):
        return replacements.get(id(value), value)
    if type(value) in (list, tuple):
        return type(value)(_substitute(each, replacements) for each in value)
    if type(value) is dict:
        return {key: _substitute(each, replacements) for key, each in value.items()}
    return value


class Sample:
    def __init__(self, entry, text, makers):
        self.entry, self.text, self.makers = entry, text, makers
        names = {**makers.names(), "call": lambda *args, **kwargs: (args, kwargs)}
        self.args, self.kwargs = eval(f"call({text})", names)
        fixed = set(map(id, makers.unbatched))
        self.tensors = [t for t in tensors_in((self.args, self.kwargs)) if id(t) not in fixed]
        constant = {
            id(tensor)
            for parameter, value in self._by_parameter()
            if entry.gradients and parameter.name not in entry.gradients
            for tensor in tensors_in(value)
        }
        self.inputs = [t for t in self.tensors if is_inexact(t) and id(t) not in constant]
        overloads = TABLE.overloads[entry.name]
        self.operator = (getattr(ops, entry.name)._overloads[overloads.index(entry)],)

    def _by_parameter(self):
        yield from zip(self.entry.signature.parameters, self.args, strict=False)
        for name, value in self.kwargs.items():
            if parameter := self.entry.signature.find(name):
                yield parameter, value

    def call(self, old, new, in_place=False):
        """The results with the tensors in `old` replaced. The sample's own are never written."""
        replacements = {id(before): after for before, after in zip(old, new, strict=True)}
        for key in replacements.keys() & self.makers.constraints.keys():
            replacements[key] = self.makers.constraints[key](replacements[key])
        args, kwargs = _substitute((self.args, self.kwargs), replacements)
        if in_place or self.entry.name.endswith("_"):
            from cygrad._ops.scatter import writable_copy

            args = (writable_copy(args[0], *tensors_in((args, kwargs))), *args[1:])
        cygrad.manual_seed(0)
        results = Function(self.entry.name, self.operator, in_place)(*args, **kwargs)
        return tuple(each.abs() for each in results) if self.makers.phase_free else results

    def __call__(self, *inputs):
        """The floating results, as a function of the inputs that have gradients."""
        results = tensors_in(self.call(self.inputs, inputs))
        return tuple(each for each in results if is_inexact(each))

    def leaves(self):
        return tuple(each.detach().requires_grad_() for each in self.inputs)

    def __repr__(self):
        return f"{self.entry.name}({self.text})"


def _automatic_call(entry, shapes, constants, number_at=None):
    domains = entry.samples.get("domain")
    arguments, first = [], True
    for parameter in entry.signature.parameters:
        name, kind = parameter.name, parameter.type
        shape = ", ".join(map(str, shapes[0 if first else 1]))
        domain = domains.get(name) if isinstance(domains, dict) else None
        if name in constants:
            value = repr(constants[name])
        elif name == number_at or kind in (ParameterType.NUMBER, ParameterType.SCALAR):
            value = "1.7" if parameter.default is ... or entry.style == "pointwise" else None
        elif kind.is_tensor and (parameter.default is ... or entry.style == "pointwise"):
            maker = "mask" if kind is ParameterType.MASK else "x"
            value = f"{maker}({shape}{', ' * bool(shape)}{f'domain={domain!r}' if domain else ''})"
            first = False
        elif parameter.default is not ...:
            value = None
        elif kind in (ParameterType.INTEGER, ParameterType.FLOAT) and entry.style == "pointwise":
            value = "2"
        else:
            pytest.fail(f"{entry.name} needs 'samples: {{calls: [...]}}' for its argument {name}")
        if value is not None:
            arguments.append(f"{name}={value}" if arguments or parameter.keyword_only else value)
    return ", ".join(arguments)


def calls_of(entry):
    if "calls" in entry.samples:
        return list(entry.samples["calls"])
    variants = [{}]
    if entry.style == "pointwise":
        compiled = Function(entry.name, getattr(ops, entry.name)._overloads)._overloads
        declaration = compiled[TABLE.overloads[entry.name].index(entry)].declaration
        built = [dict(variant[0]) for variant in declaration.variants]
        variants = [
            each
            for each in variants_of(entry)
            if {entry.signature.position(name): value for name, value in each.items()} in built
        ]
    calls = [_automatic_call(entry, shapes, variants[-1]) for shapes in SHAPES]
    calls += [_automatic_call(entry, SHAPES[0], each) for each in variants[:-1]]
    parameters = entry.signature.parameters
    if sum(each.type.is_tensor and each.type is not ParameterType.MASK for each in parameters) > 1:
        operands = [each.name for each in parameters if each.type is ParameterType.OPERAND]
        calls += [_automatic_call(entry, SHAPES[0], variants[-1], name) for name in operands]
    return list(dict.fromkeys(calls))


def samples_of(entry, dtype, strided=False, device=DEVICE):
    """The entry's samples. With no domain given, they take the first in which they are finite."""
    given = entry.samples.get("domain")
    automatic = given is None and "calls" not in entry.samples
    for text in calls_of(entry):
        seed = zlib.crc32(text.encode())
        for domain in DOMAINS if automatic else [given if isinstance(given, str) else "any"]:
            if not automatic or _is_finite(entry, text, domain, seed):
                break
        yield Sample(entry, text, Makers(dtype, device, domain, strided, seed))


def _is_finite(entry, text, domain, seed):
    dtypes = inexact_dtypes(entry)
    if not dtypes:
        return True
    sample = Sample(entry, text, Makers(dtypes[0], "cpu", domain, False, seed))
    return all(each.isfinite().all() for each in sample(*sample.inputs))


def random_like(tensors, seed=0):
    return tuple(
        Makers(each.dtype, each.device, "any", False, seed + i).dense(*each.shape)
        for i, each in enumerate(tensors)
    )


def assert_close(actual, expected, message, tolerance=1e-9):
    actual, expected = tensors_in(actual), tensors_in(expected)
    assert len(actual) == len(expected), message
    for found, wanted in zip(actual, expected, strict=True):
        assert found.shape == wanted.shape, message
        found, wanted = (each.numpy(force=True) for each in (found, wanted))
        np.testing.assert_allclose(found, wanted, tolerance, tolerance, err_msg=str(message))


def gradients(function, leaves, create_graph=False):
    """Of a fixed random weighting of the results."""
    results = function(*leaves)
    pairs = [
        pair for pair in zip(results, random_like(results), strict=True) if pair[0].requires_grad
    ]
    if not pairs:
        return ()
    outputs, weights = zip(*pairs, strict=True)
    return cygrad.autograd.grad(
        outputs, leaves, weights, create_graph=create_graph, materialize_grads=True
    )
