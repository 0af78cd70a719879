"""Bad arguments raise an error that names the cause."""

import pytest

import cygrad as torch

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
