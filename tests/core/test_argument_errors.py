"""Bad arguments raise an error that names the cause."""

import time

import numpy as np
import pytest

import cygrad as torch
from tests.autograd.helpers import leaf
from tests.isolation import isolated

ERRORS = [
    (lambda x: torch.sin(None), TypeError, "sin"),
    (lambda x: torch.cat([x, None]), TypeError, "cat"),
    (lambda x: x.sum(0, dim=0), TypeError, "sum"),
    (lambda x: x.add(1, beta=2), TypeError, "beta"),
    (lambda x: x + "a", TypeError, "unsupported operand"),
    (lambda x: x.view(6.0), TypeError, "view"),
    (lambda x: x.size(0.5), TypeError, "integer"),
    (lambda x: x.type_as(None), TypeError, "takes a Tensor"),
    (lambda x: x.to(torch.float64, torch.int32), TypeError, "one dtype"),
    (lambda x: torch.Tensor(2.5), TypeError, "lengths or a sequence"),
    (lambda x: torch.tensor(["a"]), TypeError, "str"),
    (lambda x: torch.zeros(1, dtype="float32"), TypeError, "dtype"),
    (lambda x: len(x.sum()), TypeError, "0-d"),
    (lambda x: x.sum(2), IndexError, "out of range"),
    (lambda x: x[:0].amax(0), IndexError, "non-zero size"),
    (lambda x: torch.tensor([[1], [2, 3]]), ValueError, "length 1"),
    (lambda x: torch.tensor([2**63]), ValueError, "Overflow"),
    (lambda x: x[::0], ValueError, "zero"),
    (lambda x: x.sum((0, -2)), RuntimeError, "multiple times"),
    (lambda x: x + x.t(), RuntimeError, "must match"),
    (lambda x: x[0].add_(x), RuntimeError, "broadcast shape"),
    (lambda x: x @ x, RuntimeError, "2x3 and 2x3"),
    (lambda x: x.view(4, -1), RuntimeError, "invalid for input of size 6"),
    (lambda x: x.t().view(6), RuntimeError, "reshape"),
    (lambda x: x.as_strided((7,), (1,)), RuntimeError, "out of bounds"),
    (lambda x: x.as_strided((2,), (2**62,)), RuntimeError, "out of bounds"),
    (lambda x: x.expand(2**40, 2**40, 2, 3), RuntimeError, "overflow"),
    (lambda x: x.expand(2, 2, 3).add_(1), RuntimeError, "single memory location"),
    (lambda x: torch.zeros(-1), RuntimeError, "negative"),
    (lambda x: torch.tensor([300], dtype=torch.uint8), RuntimeError, "overflow"),
    (lambda x: torch.tensor([1], requires_grad=True), RuntimeError, "floating point"),
    (lambda x: bool(x), RuntimeError, "ambiguous"),
    (lambda x: x.item(), RuntimeError, "6 elements"),
    (lambda x: x.requires_grad_().numpy(), RuntimeError, "detach"),
]


@pytest.mark.parametrize(("call", "kind", "cause"), ERRORS)
def test_the_error_names_the_cause_and_nothing_is_written(call, kind, cause):
    x = torch.ones(2, 3)
    with pytest.raises(kind, match=cause):
        call(x)
    assert x.tolist() == [[1, 1, 1]] * 2


def test_a_tensor_stands_for_a_number_only_where_no_derivative_is_lost():
    x, number = torch.ones(2), torch.tensor(2.0, requires_grad=True)
    for call in (lambda: x.add(x, alpha=number), lambda: torch.full((2,), number) + x):
        with pytest.raises(TypeError):
            call()
        with torch.no_grad():
            assert call().tolist() == [3, 3]


def test_keywords_that_were_built_at_run_time_are_found():
    keywords = {
        "".join(name): value for name, value in ((["ax", "is"], 1), (["keep", "dim"], True))
    }
    assert torch.ones(2, 3).sum(**keywords).tolist() == [[3], [3]]


def each_raises(errors, *attempts):
    for number, attempt in enumerate(attempts):
        with pytest.raises(errors) as caught:
            attempt()
            pytest.fail(f"attempt {number} was accepted")
        assert caught.type is not NotImplementedError, f"attempt {number}"


@isolated
def test_absurd_sizes_fail_quickly():
    one, start = torch.ones(1), time.process_time()
    errors = (RuntimeError, MemoryError, ValueError, OverflowError)
    each_raises((*errors, TypeError), lambda: torch.empty(2**70))
    each_raises(
        errors,
        lambda: torch.zeros(10**15),
        lambda: torch.randn(10**15),
        lambda: torch.arange(10**15),
        lambda: torch.zeros(-3),
        lambda: torch.empty(2**32, 2**32),  # The element count wraps to 0.
        lambda: torch.empty(2**62),  # The byte count wraps to 0.
        lambda: torch.ones(4).view(2**62 + 1, 4),  # The element count wraps to 4.
        lambda: one.repeat(10**15),
        lambda: one.expand(10**8, 1) + one.expand(1, 10**7),
        lambda: one.expand(10**15).contiguous(),
    )
    assert time.process_time() - start < 2


@isolated
def test_out_of_range_indices_raise():
    functional = torch.nn.functional
    x = leaf(np.ones((3, 3)))

    def attempt_all(bad):
        index = torch.tensor([0, 1, bad])
        each_raises(
            (IndexError, RuntimeError),
            lambda: x[bad],
            lambda: x[:, index],
            lambda: x.clone().__setitem__(index, 0),
            lambda: x.index_select(0, index),
            lambda: x.gather(1, index[None]),
            lambda: x.scatter_add(1, index[None], x[:1]),
            lambda: x.narrow(0, bad, 1),
            lambda: x.sum(bad),
            lambda: functional.embedding(index, x),
            lambda: functional.cross_entropy(x, index),
        )

    for bad in [3, -4, 2**32, 2**61, 2**63 - 1, -(2**62)]:
        attempt_all(bad)
    assert x.tolist() == [[1] * 3] * 3


@isolated
def test_as_strided_beyond_the_buffer_raises():
    x = torch.arange(6.0)
    assert x.as_strided((2, 2), (3, 1), 1).tolist() == [[1, 2], [4, 5]]
    each_raises(
        (RuntimeError, ValueError),
        lambda: x.as_strided((2, 2), (3, 1), 2),
        lambda: x.as_strided((7,), (1,)),
        lambda: x.as_strided((2,), (10**12,)),
        lambda: x.as_strided((2,), (-1,)),
        lambda: x.as_strided((1,), (1,), -1),
        lambda: x.as_strided((5,), (2**62,)),  # The last offset wraps to 0.
    )
