"""The samples of an entry: those that it lists, or else some that suit it.

The search looks at the forward pass alone, so a wrong gradient cannot steer it.
"""

import functools
import itertools
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any

import cygrad
from cygrad.testing._entries import Entry, Parameter
from cygrad.testing._makers import DOMAINS
from cygrad.testing._samples import Sample, random_like

Shapes = tuple[tuple[int, ...], tuple[int, ...]]  # For the first tensor, then for the others.

_BROADCASTS: list[Shapes] = [
    ((2, 3), (2, 3)), ((2, 1), (3,)), ((), ()), ((0, 2), (1, 2)), ((3,), ()),
]  # fmt: skip
# For a user's formula on whole tensors, which need not be meant for every shape. The rarer ones
# are tried until one fits, if no matrices did.
_MATRICES: list[Shapes] = [((2, 3), (2, 3)), ((3, 3), (3, 3)), ((2, 3), (3, 2))]
_RARER: list[Shapes] = [
    ((3,), (3,)), ((2, 3), (3,)), ((2, 3), (2,)), ((2, 3, 3), (2, 3, 3)),
    ((1, 2, 3, 3), (1, 2, 3, 3)),
]  # fmt: skip
_NUMBERS = ("1.7", None, "0.6", "-0.6")  # None leaves defaults as they are.
_MOST_MIXTURES = 512


@dataclass(frozen=True)
class _Call:
    shapes: Shapes
    given: dict[str, str] = field(default_factory=dict)  # The text of some arguments, by name.
    number: str | None = _NUMBERS[0]
    domains: dict[str, str] = field(default_factory=dict)
    number_for: str = ""  # An operand that gets a number, not a tensor.
    with_optional_tensors: bool = False
    definite: bool = False

    def text(self, entry: Entry) -> str:
        arguments: list[str] = []
        skipped, shape = False, self.shapes[0]
        for parameter in entry.parameters:
            value = self.given.get(parameter.name) or self._value(entry, parameter, shape)
            if value is None:
                skipped = True
                continue
            if parameter.name not in (*self.given, self.number_for) and _holds_tensors(parameter):
                shape = self.shapes[1]
            named = arguments or skipped or parameter.keyword_only
            arguments.append(f"{parameter.name}={value}" if named else value)
        return ", ".join(arguments)

    def _value(self, entry: Entry, parameter: Parameter, shape: tuple[int, ...]) -> str | None:
        kind, required = parameter.type, parameter.default is ...
        if parameter.name == self.number_for:
            return self.number or "2.5"
        if _holds_tensors(parameter):
            if not (required or entry.is_pointwise or self.with_optional_tensors):
                return None
            tensor = self._tensor(parameter, shape)
            return f"[{tensor}, {tensor}]" if kind == "TensorList" else tensor
        if kind in ("Number", "Scalar", "float") and (required or entry.is_pointwise):
            return self.number or ("2.5" if required else None)
        if not required:
            return None
        if kind in ("int", "int[]"):
            return "2" if entry.is_pointwise else {"1.7": "1", None: "2"}.get(self.number, "0")
        if kind == "bool":
            return "False"
        raise AssertionError(f"give it 'samples: {{calls: [...]}}', for its {parameter.name!r}")

    def _tensor(self, parameter: Parameter, shape: tuple[int, ...]) -> str:
        arguments = list(map(str, shape))
        if parameter.type == "Mask":
            return f"mask({', '.join(arguments)})"
        if self.definite:
            return f"definite({shape[-1]})"
        if parameter.name in self.domains:
            arguments.append(f"domain={self.domains[parameter.name]!r}")
        return f"x({', '.join(arguments)})"


def _holds_tensors(parameter: Parameter) -> bool:
    return parameter.is_tensor or parameter.type == "TensorList"


def samples_of(
    entry: Entry, dtype: cygrad.dtype, device: Any = "cpu", strided: bool = False
) -> list[Sample]:
    return [Sample(entry, *each, dtype, device, strided) for each in _chosen(entry)]


@functools.cache
def _chosen(entry: Entry) -> list[tuple[str, str]]:
    """The text and the domain of each."""
    if entry.calls is not None:
        return [(text, str(entry.domain or "any")) for text in entry.calls]
    if entry.is_pointwise or entry.is_built_in:
        return list(dict.fromkeys(_settle(entry, call) for call in _broadcasting_calls(entry)))
    return list(dict.fromkeys(_fitting_calls(entry)))


def _broadcasting_calls(entry: Entry) -> Iterator[_Call]:
    """Every pair of shapes, each case that is compiled on its own, and numbers as operands."""
    *special, general = [
        {entry.parameters[position].name: repr(value) for position, value in variant[0]}
        for variant in entry.declaration.variants
    ]
    yield from (_Call(shapes, general) for shapes in _BROADCASTS)
    yield from (_Call(_BROADCASTS[0], each) for each in special)
    if sum(each.type in ("Tensor", "Operand") for each in entry.parameters) > 1:
        for each in entry.parameters:
            if each.type == "Operand":
                yield _Call(_BROADCASTS[0], general, number_for=each.name)


def _fitting_calls(entry: Entry) -> list[tuple[str, str]]:
    """Shapes that the forward pass accepts, then each flag changed and the optional tensors."""
    fitting: list[tuple[_Call, tuple[str, str]]] = []
    refusals = []
    fallbacks = [_Call(_MATRICES[1], definite=True), *map(_Call, _RARER)]
    for call in [*map(_Call, _MATRICES), *fallbacks]:
        if not (fitting and call in fallbacks):
            try:
                fitting.append((call, _settle(entry, call)))
            except AssertionError as refusal:
                refusals.append(refusal)
    if not fitting:
        raise refusals[0]
    chosen, first = [each for _, each in fitting], fitting[0][0]
    for each in entry.parameters:
        if each.type == "bool":
            flipped = {each.name: str(each.default is not True)}
            chosen.append(_settle(entry, replace(first, given=flipped)))
    if any(each.is_tensor and each.default is not ... for each in entry.parameters):
        chosen.append(_settle(entry, replace(first, with_optional_tensors=True)))
    return chosen


def _settle(entry: Entry, call: _Call) -> tuple[str, str]:
    """The first numbers and domains at which the entry is smooth, or failing that finite."""
    if not entry.inexact_dtypes:
        first, domain = next(_candidates(entry, call))
        return first.text(entry), domain
    finite, refusals = None, []
    for candidate, domain in _candidates(entry, call):
        text = candidate.text(entry)
        # An empty result is finite whatever the other inputs are.
        probe = replace(candidate, shapes=_BROADCASTS[0]) if 0 in call.shapes[0] else candidate
        sample = Sample(entry, probe.text(entry), domain, entry.inexact_dtypes[0])
        try:
            results = sample(*sample.inputs)
            if all(each.isfinite().all() for each in results):
                if _is_smooth(sample, results):
                    return text, domain
                finite = finite or (text, domain)
            refusals.append(f"{sample} is not finite")
        except Exception as error:
            refusals.append(f"{sample} raises {type(error).__name__}: {error}")
    if finite is None:
        raise AssertionError(f"no inputs were found that suit it; give it 'samples'. {refusals[0]}")
    return finite


def _candidates(entry: Entry, call: _Call) -> Iterator[tuple[_Call, str]]:
    tensors = [x.name for x in entry.parameters if x.type in ("Tensor", "Operand", "TensorList")]
    choices: list[tuple[str, dict[str, str]]]
    if isinstance(entry.domain, str):
        choices = [(entry.domain, {})]
    else:
        known = entry.domain or {}
        choices = [(domain, known) for domain in DOMAINS]
        free = [name for name in tensors if name not in known]
        # A few domains, which between them have both signs and each side of 1.
        mixtures = itertools.product(("probability", "above_one", "negative"), repeat=len(free))
        for mixture in itertools.islice(mixtures, _MOST_MIXTURES if len(free) > 1 else 0):
            choices.append(("any", known | dict(zip(free, mixture, strict=True))))
    seen = set()
    for number, (domain, domains) in itertools.product(_NUMBERS, choices):
        candidate = replace(call, number=number, domains=domains)
        if (key := (candidate.text(entry), domain)) not in seen:
            seen.add(key)
            yield candidate, domain


def _is_smooth(sample: Sample, results: tuple[cygrad.Tensor, ...]) -> bool:
    """No pole, jump or kink is near, and float32 can follow the values."""
    step = 1e-3
    pairs = list(zip(sample.inputs, random_like(sample.inputs), strict=True))
    ahead, behind = (sample(*[x + sign * step * v for x, v in pairs]) for sign in (1, -1))
    for middle, after, before in zip(results, ahead, behind, strict=True):
        if middle.shape != after.shape or middle.shape != before.shape:
            return False
        bend, slope = (after - 2 * middle + before).abs(), (after - before).abs()
        if not ((bend <= 0.02 * (slope + step)) & (middle.abs() < 1e4)).all():
            return False
    return True
