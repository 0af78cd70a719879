"""Random programs of views and writes have the gradients of their copy-only versions.

The copy-only version keeps each block of memory as a flat tensor that is replaced, never written
to, and each alias as a NumPy array of positions in its block.
"""

import dataclasses

import numpy as np
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import cygrad as torch
from tests.autograd.helpers import const, random_leaf

STRIDES = [1, 2, -1, -2]
SHAPES = [(2, 3), (4,), (2, 2, 2)]


@dataclasses.dataclass
class Block:
    """A detached alias shares `values` but has a history of its own, so these are kept apart."""

    values: np.ndarray
    history: torch.Tensor

    def current(self):
        return self.history - self.history.detach() + const(self.values.copy())


@dataclasses.dataclass
class Alias:
    tensor: torch.Tensor
    block: Block
    positions: np.ndarray

    def copy(self):
        flat = self.block.current()[torch.tensor(self.positions.flatten())]
        return flat.reshape(self.positions.shape)

    def replace(self, positions, values, recorded=True):
        block, flat = self.block, positions.flatten()
        values = (values + const(np.zeros(positions.shape))).reshape(flat.size)
        if recorded:
            source = np.arange(block.values.size)
            source[flat] = block.values.size + np.arange(flat.size)
            block.history = torch.cat([block.history, values])[torch.tensor(source)]
        block.values[flat] = values.tolist()


def fresh(tensor, copied):
    positions = np.arange(copied.numel()).reshape(tuple(copied.shape))
    flat = copied.reshape(copied.numel())
    return Alias(tensor, Block(np.array(flat.tolist(), dtype=float), flat), positions)


def draw_basic_key(draw, shape):
    key = []
    for length in shape[: draw(st.integers(0, len(shape)))]:
        bounds = st.none() | st.integers(-length, length)
        slices = st.builds(slice, bounds, st.none(), st.sampled_from(STRIDES))
        key.append(draw(slices | st.integers(-length, length - 1) if length else slices))
    return (*key, ..., *[None] * (len(shape) < 4 and draw(st.booleans())))


def draw_array_key(draw, shape, unique):
    """The same key for NumPy and for tensors."""
    dim = draw(st.integers(0, len(shape) - 1))
    length = shape[dim]
    if draw(st.booleans()) or not length:
        index = np.array(draw(st.lists(st.booleans(), min_size=length, max_size=length)), bool)
    else:
        elements = st.integers(0, length - 1)
        index = np.array(draw(st.lists(elements, min_size=1, max_size=3, unique=unique)))
    return (*[slice(None)] * dim, index), (*[slice(None)] * dim, torch.tensor(index))


class Program:
    def __init__(self, draw):
        self.draw = draw
        self.leaves = [random_leaf(*shape, seed=seed) for seed, shape in enumerate(SHAPES)]
        self.aliases = [fresh(x.clone(), x) for x in self.leaves]
        constant = np.arange(6.0).reshape(3, 2) / 4
        self.aliases.append(fresh(const(constant.T).t().clone(), const(constant)))
        self.results = []

    def pick(self):
        return self.draw(st.sampled_from(self.aliases[::-1]))

    def add_view(self, source, tensor, positions):
        self.aliases.append(Alias(tensor, source.block, positions))

    def index(self, source):
        key = draw_basic_key(self.draw, source.positions.shape)
        self.add_view(source, source.tensor[key], source.positions[key])

    def permute(self, source):
        order = self.draw(st.permutations(range(source.positions.ndim)))
        self.add_view(source, source.tensor.permute(order), source.positions.transpose(order))

    def diagonal(self, source):
        if source.positions.ndim >= 2:
            self.add_view(source, source.tensor.diagonal(), source.positions.diagonal())

    def flatten(self, source):
        if source.tensor.is_contiguous():
            flat = source.positions.reshape(-1)
            self.add_view(source, source.tensor.view(flat.size), flat)

    def detach(self, source):
        block = Block(source.block.values, source.block.history.detach())
        self.aliases.append(Alias(source.tensor.detach(), block, source.positions))

    def gather(self, source):
        if source.positions.ndim:
            key, tensor_key = draw_array_key(self.draw, source.positions.shape, unique=False)
            copied = dataclasses.replace(source, positions=source.positions[key]).copy()
            self.aliases.append(fresh(source.tensor[tensor_key], copied))

    def operand(self, shape):
        """A pair of equal values that broadcast to `shape`, and share no memory with an alias."""
        source = self.pick()
        pair = source.tensor.clone().sin(), source.copy().sin()
        return pair if source.positions.shape == shape else [value.sum() for value in pair]

    def update(self, target):
        name = self.draw(st.sampled_from(["add", "sub", "mul"]))
        value, copied = self.operand(target.positions.shape)
        getattr(target.tensor, name + "_")(value)
        target.replace(target.positions, getattr(target.copy(), name)(copied))

    def apply(self, target):
        target.tensor.sin_()
        target.replace(target.positions, target.copy().sin())

    def scale_unrecorded(self, target):
        with torch.no_grad():
            target.tensor.mul_(0.5)
        target.replace(target.positions, target.copy() * 0.5, recorded=False)

    def assign(self, target):
        shape = target.positions.shape
        if shape and self.draw(st.booleans()):
            key, tensor_key = draw_array_key(self.draw, shape, unique=True)
        else:
            key = tensor_key = draw_basic_key(self.draw, shape)
        value, copied = self.operand(target.positions[key].shape)
        target.tensor[tensor_key] = value
        target.replace(target.positions[key], copied)

    def observe(self, source):
        np.testing.assert_allclose(source.tensor.tolist(), source.copy().tolist(), atol=1e-9)
        weights = random_leaf(*source.positions.shape, seed=len(self.results)).detach()
        pair = source.tensor.clone(), source.copy()
        self.results.append([(value * weights).sin().sum() for value in pair])

    def derivatives(self, side, second_order):
        loss = sum(pair[side] for pair in self.results)
        options = {"materialize_grads": True, "retain_graph": True}
        grads = torch.autograd.grad(loss, self.leaves, create_graph=second_order, **options)
        if second_order:
            norm = sum((grad * grad).sum() for grad in grads)
            grads += torch.autograd.grad(norm, self.leaves, **options)
        return np.concatenate([np.ravel(grad.tolist()) for grad in grads])


STEPS = [
    "index",
    "index",
    "permute",
    "diagonal",
    "flatten",
    "detach",
    "gather",
    "update",
    "update",
    "apply",
    "scale_unrecorded",
    "assign",
    "assign",
    "observe",
]


@settings(
    max_examples=400,
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=[HealthCheck.too_slow],
)
@given(st.data(), st.lists(st.sampled_from(STEPS), min_size=3, max_size=14), st.booleans())
def test_gradients_equal_those_of_the_copy_only_version(data, steps, second_order):
    program = Program(data.draw)
    for step in steps:
        getattr(program, step)(program.pick())
    for alias in program.aliases:
        program.observe(alias)
    actual, expected = (program.derivatives(side, second_order) for side in (0, 1))
    np.testing.assert_allclose(actual, expected, rtol=1e-7, atol=1e-8, equal_nan=False)
