"""Broadcast, Scatter and Gather, and their forms for nested values."""

import subprocess
import sys
from collections import OrderedDict, namedtuple
from dataclasses import dataclass

import pytest

import cygrad as torch
from cygrad import nn
from cygrad.autograd import forward_ad, gradcheck, gradgradcheck
from cygrad.nn.parallel import Broadcast, Gather, Scatter, gather, scatter, scatter_kwargs
from tests.autograd.helpers import const, leaf

from .helpers import THREE, TWO, assert_close

Pair = namedtuple("Pair", "left right")


@dataclass(frozen=True)
class Result:
    value: object
    label: str = "result"


@pytest.mark.parametrize(
    "function",
    [
        lambda a, b: Broadcast.apply(THREE, a, b),
        lambda a, b: Broadcast.apply(THREE, a, b)[2],
        lambda a, b: Scatter.apply(TWO, None, 0, a),
        lambda a, b: Scatter.apply(THREE, [2, 0, 1], -2, a)[2],
        lambda a, b: Gather.apply("cpu", 0, a, b),
        lambda a, b: Gather.apply(-1, -1, a.T, torch.ones(2, 1), b.T),
        lambda a, b: Gather.apply("cpu", 0, a.sum(), b.prod()),
    ],
)
@pytest.mark.filterwarnings("ignore:all tensors to gather were scalars")
def test_derivatives(function):
    inputs = [torch.randn(n, 2, dtype=torch.float64, requires_grad=True) for n in (3, 1)]
    assert gradcheck(function, inputs, check_forward_ad=True, check_batched_grad=True)
    assert gradgradcheck(function, inputs)


def test_a_frozen_copy_has_no_history_but_keeps_its_tangent():
    trained = torch.ones(2, requires_grad=True)
    with forward_ad.dual_level():
        frozen = forward_ad.make_dual(torch.ones(2), torch.tensor([3.0, 4.0]))
        copies = Broadcast.apply(TWO, trained, frozen, torch.arange(2))
        assert [each.requires_grad for each in copies] == [True, False, False] * 2
        assert [each.grad_fn for each in copies[4:]] == [None, None]
        assert forward_ad.unpack_dual(copies[4]).tangent.tolist() == [3, 4]
    assert Broadcast.apply(TWO) == ()


def test_results_have_their_own_memory():
    x = torch.ones(4, requires_grad=True)
    results = [*Broadcast.apply(TWO, x), *scatter(x, TWO), gather([x], "cpu")]
    sum(each.mul_(2).sum() for each in results).backward()
    assert (x.tolist(), x.grad.tolist()) == ([1] * 4, [8] * 4)


def test_scatter_cuts_tensors_and_shares_the_rest():
    x, shared = torch.arange(5), object()
    first, second = scatter({"pair": Pair(x, [x, shared]), "shape": x.shape, "none": ()}, TWO)
    assert [each["pair"].left.tolist() for each in (first, second)] == [[0, 1, 2], [3, 4]]
    assert second["pair"].right[0] is second["pair"].left
    assert (second["pair"].right[1], second["shape"], second["none"]) == (shared, (5,), ())


def test_a_small_batch_sets_the_number_of_calls():
    args, kwargs = scatter_kwargs((torch.ones(2),), {"flag": True}, THREE)
    assert (len(args), kwargs) == (2, ({"flag": True},) * 2)
    assert scatter_kwargs((), {"flag": True}, TWO) == (((), ()), ({"flag": True},) * 2)
    assert scatter_kwargs((), None, TWO) == ((), ())


def test_gather_keeps_the_form():
    def output(x):
        return OrderedDict(b=Pair(x, None), a=[Result(x)], top=x.max(1))

    x = torch.randn(3, 2)
    got = gather([output(x[:2]), output(x[2:])], "cpu")
    assert (type(got), list(got), got["a"][0].label) == (OrderedDict, ["b", "a", "top"], "result")
    assert_close([got["b"].left, got["b"].right, got["a"][0].value], [x, None, x])
    assert_close(got["top"].values, x.amax(1))


def test_scalars_are_gathered_into_a_vector():
    with pytest.warns(UserWarning, match="scalars"):
        assert gather([torch.tensor(1.0), torch.tensor(2.0)], "cpu", 1).tolist() == [1, 2]


X = torch.ones(4)
PACKED = nn.utils.rnn.pack_sequence([X, X])


@pytest.mark.parametrize(
    ("call", "kind", "words"),
    [
        (lambda: Broadcast.apply([], X), ValueError, "empty"),
        (lambda: Broadcast.apply("cpu", X), TypeError, "list of devices"),
        (lambda: Broadcast.apply(TWO, 1.0), TypeError, "takes tensors"),
        (lambda: Scatter.apply(TWO, [4], 0, X), RuntimeError, "1 chunk sizes for 2"),
        (lambda: scatter(X[0], TWO), RuntimeError, "0-d"),
        (lambda: scatter((X, X[:1]), TWO), RuntimeError, r"lengths \[4, 1\]"),
        (lambda: scatter({"x": [PACKED]}, TWO), TypeError, "PackedSequence"),
        (lambda: gather([PACKED, PACKED], "cpu"), TypeError, "PackedSequence"),
        (lambda: gather([], "cpu"), ValueError, "no outputs"),
        (lambda: gather([X, X[0]], "cpu"), RuntimeError, "number of dims"),
        (lambda: gather([None, X], "cpu"), ValueError, "different types"),
        (lambda: gather([[X], [X, X]], "cpu"), ValueError, "different lengths"),
        (lambda: gather([{"a": X}, {"b": X}], "cpu"), ValueError, "different keys"),
        (lambda: gather(["a", "b"], "cpu"), ValueError, "different values"),
        (lambda: gather([1.0, 1.0], "cpu"), TypeError, "type float"),
    ],
)
def test_bad_input_is_named(call, kind, words):
    with pytest.raises(kind, match=words):
        call()


def test_the_package_loads_on_first_use_and_by_every_path():
    program = """
import sys
from cygrad import nn
assert "cygrad.nn.parallel" not in sys.modules
from cygrad.nn import *
from cygrad.nn.parallel._functions import Broadcast, Gather, Scatter
from cygrad.nn.parallel.data_parallel import data_parallel
from cygrad.nn.parallel.parallel_apply import parallel_apply
from cygrad.nn.parallel.replicate import replicate
from cygrad.nn.parallel.scatter_gather import gather, scatter, scatter_kwargs
assert DataParallel is nn.parallel.DataParallel and Linear is nn.Linear
assert (nn.parallel.replicate, nn.parallel.data_parallel) == (replicate, data_parallel)
"""
    subprocess.run([sys.executable, "-c", program], check=True)


@pytest.mark.beyond_torch
def test_broadcast_copies_require_grad_only_where_their_input_does():
    trained, frozen = leaf([1.0]), const([3.0])
    copies = torch.nn.parallel.Broadcast.apply(["cpu", "cpu"], trained, frozen)
    assert [c.requires_grad for c in copies] == [True, False, True, False]
    (copies[0] * copies[1] + 2 * copies[2] * copies[3]).sum().backward()
    assert trained.grad.tolist() == [9]
