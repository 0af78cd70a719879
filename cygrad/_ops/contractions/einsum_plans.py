"""`einsum`: an equation and shapes become a plan of views and matrix products, which is cached."""

import math
import re
import sys
from collections import Counter
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from cygrad._core.registry import ops
from cygrad._core.tensor.tensor import Tensor
from cygrad._ops.precision import is_half

_LETTERS = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz"
# The search for the best order grows faster than a factorial.
_MOST_OPERANDS_TO_SEARCH = 5

# A letter, or for a dim under the ellipsis, its position counted from the right.
Label = str | int
# Operators, each with its arguments after the first.
Steps = list[tuple[Any, ...]]


class Term(NamedTuple):
    """An operand in the making: its labels, and the steps that bring it there."""

    labels: list[Label]
    steps: Steps


class Product(NamedTuple):
    left: int
    left_steps: Steps
    right: int
    right_steps: Steps
    multiply: Any


Plan = tuple[list[Product], Steps]
Shapes = tuple[tuple[int, ...], ...]


def from_sublists(arguments: Sequence[Any]) -> tuple[str, Sequence[Tensor]]:
    """The equation and operands for `einsum(a, [0, 1], b, [1, 2], [0, 2])`."""

    def spell(sublist: Sequence[Any]) -> str:
        if not all(each is ... or each in range(len(_LETTERS)) for each in sublist):
            raise ValueError(f"einsum(): subscripts must be in [0, 52), but got {sublist}")
        return "".join("..." if each is ... else _LETTERS[each] for each in sublist)

    equation = ",".join(map(spell, arguments[1::2]))
    if len(arguments) % 2:
        return f"{equation}->{spell(arguments[-1])}", arguments[:-1:2]
    return equation, arguments[::2]


def _letters_around_ellipsis(text: str) -> tuple[str, bool, str]:
    match = re.fullmatch(r" *([A-Za-z ]*)(\.\.\.)?([A-Za-z ]*)", text)
    if match is None:
        raise RuntimeError(f"einsum(): subscripts are letters and one '...' at most, not {text!r}")
    return match[1].replace(" ", ""), bool(match[2]), match[3].replace(" ", "")


def _parse(equation: str, ndims: Sequence[int]) -> tuple[list[list[Label]], list[Label]]:
    given, arrow, wanted = equation.partition("->")
    texts = given.split(",")
    if len(texts) != len(ndims):
        raise RuntimeError(
            f"einsum(): the equation has {len(texts)} operands, but {len(ndims)} were provided"
        )
    inputs: list[list[Label]] = []
    widest = 0
    for text, ndim in zip(texts, ndims, strict=True):
        before, has_ellipsis, after = _letters_around_ellipsis(text)
        covered = ndim - len(before + after)
        if covered < 0 or (covered and not has_ellipsis):
            raise RuntimeError(
                f"einsum(): the subscripts {text!r} do not match an operand with {ndim} dimensions"
            )
        inputs.append([*before, *range(-covered, 0), *after])
        widest = max(widest, covered)
    uses = Counter(label for labels in inputs for label in labels if isinstance(label, str))
    if not arrow:
        wanted = "..." + "".join(sorted(letter for letter in uses if uses[letter] == 1))
    before, has_ellipsis, after = _letters_around_ellipsis(wanted)
    for letter in before + after:
        if letter not in uses or (before + after).count(letter) > 1:
            raise RuntimeError(
                f"einsum(): output subscript {letter} must appear once, and in some operand"
            )
    return inputs, [*before, *range(-widest * has_ellipsis, 0), *after]


def _lengths(inputs: list[list[Label]], shapes: Sequence[Sequence[int]]) -> dict[Label, int]:
    lengths: dict[Label, int] = {}
    for position, (labels, shape) in enumerate(zip(inputs, shapes, strict=True)):
        for label, length in zip(labels, shape, strict=True):
            known = lengths.get(label, 1)
            if length != shape[labels.index(label)] or (
                known != length and 1 not in (known, length)
            ):
                raise RuntimeError(
                    f"einsum(): subscript {label if isinstance(label, str) else '...'} has size "
                    f"{length} for operand {position}, which does not match its size {known}"
                )
            lengths[label] = length if known == 1 else known
    return lengths


def _simplified(labels: list[Label], shape: Sequence[int], lengths: dict[Label, int]) -> Term:
    """Without repeated labels, and without the dims that only broadcast."""
    broadcast = [dim for dim, label in enumerate(labels) if shape[dim] != lengths[label]]
    steps: Steps = [(ops.squeeze, tuple(broadcast))] if broadcast else []
    labels = [label for dim, label in enumerate(labels) if dim not in broadcast]
    for label in dict.fromkeys(labels):
        while labels.count(label) > 1:
            first = labels.index(label)
            second = labels.index(label, first + 1)
            steps.append((ops.diagonal, 0, first, second))
            labels = [each for dim, each in enumerate(labels) if dim not in (first, second)]
            labels.append(label)
    return Term(labels, steps)


def _summed(term: Term, needed: set[Label]) -> Term:
    dims = tuple(dim for dim, label in enumerate(term.labels) if label not in needed)
    if not dims:
        return term
    return Term([each for each in term.labels if each in needed], [*term.steps, (ops.sum, dims)])


def _arranged(term: Term, groups: list[list[Label]], lengths: dict[Label, int]) -> Steps:
    """The steps that leave one dim for each group of labels."""
    steps = list(term.steps)
    order = [term.labels.index(label) for group in groups for label in group]
    if order != sorted(order):
        steps.append((ops.permute, tuple(order)))
    if any(len(group) != 1 for group in groups):
        shape = tuple(math.prod(lengths[label] for label in group) for group in groups)
        steps.append((ops.reshape, shape))
    return steps


def _product(
    left: Term, right: Term, needed: set[Label], lengths: dict[Label, int]
) -> tuple[Steps, Steps, Any, Term]:
    left, right = _summed(left, needed | {*right.labels}), _summed(right, needed | {*left.labels})
    rows = [label for label in left.labels if label not in right.labels]
    columns = [label for label in right.labels if label not in left.labels]
    batch = [label for label in left.labels if label in right.labels and label in needed]
    depth = [label for label in left.labels if label not in needed]
    labels = [*batch, *rows, *columns]
    if not depth:
        first, second = (
            _arranged(term, [[label] * (label in term.labels) for label in labels], lengths)
            for term in (left, right)
        )
        return first, second, ops.mul, Term(labels, [])
    leading = [batch] if batch else []
    is_shaped = len(rows) == len(columns) == 1 and len(batch) <= 1
    return (
        _arranged(left, [*leading, rows, depth], lengths),
        _arranged(right, [*leading, depth, columns], lengths),
        ops.bmm if batch else ops.mm,
        Term(labels, [] if is_shaped else [(ops.view, tuple(map(lengths.get, labels)))]),
    )


def _order(terms: list[Term], output: list[Label], lengths: dict[Label, int]) -> list[Any]:
    """Which terms to take out and multiply in turn; each product goes to the end of the list."""
    if len(terms) <= 2 or len(lengths) > len(_LETTERS):
        return [range(len(terms))]
    letters = dict(zip(lengths, _LETTERS, strict=False))
    *given, wanted = (
        "".join(map(letters.__getitem__, each)) for each in (*[t.labels for t in terms], output)
    )
    blanks = [np.broadcast_to(False, [lengths[label] for label in term.labels]) for term in terms]
    search = "optimal" if len(terms) <= _MOST_OPERANDS_TO_SEARCH else "greedy"
    return np.einsum_path(f"{','.join(given)}->{wanted}", *blanks, optimize=(search, 2**62))[0][1:]


def plan(equation: str, shapes: Shapes) -> Plan:
    """The products, whose results are numbered on from the operands, and the last one's steps."""
    inputs, output = _parse(equation, [len(shape) for shape in shapes])
    lengths = _lengths(inputs, shapes)
    terms = [_simplified(*each, lengths) for each in zip(inputs, shapes, strict=True)]
    waiting = list(range(len(terms)))
    products = []
    for positions in _order(terms, output, lengths):
        left, *others = (waiting[position] for position in sorted(positions))
        waiting.remove(left)
        for right in others:
            waiting.remove(right)
            needed = {*output, *[label for each in waiting for label in terms[each].labels]}
            first, second, multiply, term = _product(terms[left], terms[right], needed, lengths)
            products.append(Product(left, first, right, second, multiply))
            left = len(terms)
            terms.append(term)
        waiting.append(left)
    return products, _arranged(_summed(terms[-1], {*output}), [[each] for each in output], lengths)


def _footprint(value: Any) -> int:
    """In bytes, counting each use of what is shared."""
    parts = value if isinstance(value, (tuple, list)) else ()
    return sys.getsizeof(value) + sum(map(_footprint, parts))


class PlanCache(dict[tuple[str, Shapes], Plan]):
    """It starts afresh when it is full, since a program's plans are few or never recur."""

    limit, nbytes = 4 << 20, 0

    def __missing__(self, key: tuple[str, Shapes]) -> Plan:
        made = plan(*key)
        size = _footprint((key, made))
        if size <= self.limit:
            if self.nbytes + size > self.limit:
                self.clear()
                self.nbytes = 0
            self[key] = made
            self.nbytes += size
        return made


plans = PlanCache()


def _apply(tensor: Tensor, steps: Steps) -> Tensor:
    for operator, *arguments in steps:
        tensor = operator(tensor, *arguments)
    return tensor


def _rounds_twice(products: list[Product]) -> bool:
    steps = [step for each in products for step in (*each.left_steps, *each.right_steps)]
    return len(products) > 1 or any(step[0] is ops.sum for step in steps)


def einsum(equation: str, operands: Sequence[Tensor]) -> Tensor:
    products, last_steps = plans[equation, tuple([operand.shape for operand in operands])]
    if is_half(operands[0]) and _rounds_twice(products):
        dtype = operands[0].dtype
        if all(each.dtype is dtype for each in operands):
            return einsum(equation, [each.float() for each in operands]).to(dtype)
    tensors = dict(enumerate(operands))
    for made, (left, first, right, second, multiply) in enumerate(products, len(operands)):
        tensors[made] = multiply(
            _apply(tensors.pop(left), first), _apply(tensors.pop(right), second)
        )
    return (
        _apply(tensors.popitem()[1], last_steps)
        if products or last_steps
        else ops.alias(operands[0])
    )
