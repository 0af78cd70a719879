"""The native kernels of losses and embeddings, at sizes that use several threads."""

import contextlib
import math

import pytest

import cygrad as torch
import cygrad.nn.functional as F
from cygrad._compile.record import Recording
from cygrad._core.dispatch.native import prefer_decompositions
from cygrad._core.registry import ops


@contextlib.contextmanager
def setting(threads=3, decomposed=False):
    before = torch.get_num_threads(), prefer_decompositions(decomposed)
    torch.set_num_threads(threads)
    try:
        yield
    finally:
        torch.set_num_threads(before[0])
        prefer_decompositions(before[1])


def integers(bound, *shape):
    return torch.randint(bound, shape)


def offsets(bags, count):
    return torch.cat([torch.zeros(1, dtype=torch.int64), integers(count, bags - 1).sort()[0]])


def bag(weight, *scales, **options):
    if "max_norm" in options:
        weight = weight.clone()
    scales = scales[0] if scales else None
    indices, starts = integers(len(weight), 3001), offsets(700, 2900)
    return F.embedding_bag(indices, weight, starts, per_sample_weights=scales, **options)


def ctc(scores, joined):
    frames, labels, targets = integers(62, 9), integers(24, 9), integers(6, 9, 23) + 1
    if joined:
        targets = integers(7, int(labels.sum()))
    return F.ctc_loss(scores, targets, frames, labels, 0, "none", True)


# The kernel that must run, the shapes of the inputs, and the call.
CASES = [
    ("cross_entropy_backward", [(301, 257)], lambda x: F.cross_entropy(x, integers(257, 301))),
    (
        "nll_loss_backward",
        [(301, 1001)],
        lambda x: F.nll_loss(x, integers(9, 301), x[0].detach(), ignore_index=3, reduction="none"),
    ),
    ("multi_margin", [(301, 257)], lambda x: F.multi_margin_loss(x, integers(257, 301))),
    ("multi_margin_backward", [(301, 257)], lambda x: F.multi_margin_loss(x, integers(2, 301), 2)),
    (
        "multilabel_margin_slopes",
        [(131, 203)],
        lambda x: F.multilabel_margin_loss(x, integers(30, 131, 203) - 1, reduction="none"),
    ),
    ("ctc_loss_backward", [(61, 9, 7)], lambda x: ctc(x, False)),
    ("ctc_loss", [(61, 9, 7)], lambda x: ctc(x, True)),
    ("directions", [(301, 131)], F.normalize),
    ("directions_backward", [(31, 37, 5, 7)], lambda x: F.normalize(x, eps=6)),
    ("directions", [(131, 301), (131, 1)], lambda x, y: F.cosine_similarity(x, y, 0, 11)),
    (
        "directions",
        [(301, 131), (301, 131)],
        lambda x, y: F.cosine_embedding_loss(x, y, integers(2, 301) * 2 - 1),
    ),
    (
        "table_gradient",
        [(997, 67)],
        lambda x: F.embedding(integers(997, 7, 401), x, 5, scale_grad_by_freq=True),
    ),
    ("table_gradient", [(67, 997)], lambda x: bag(x.T, padding_idx=2, scale_grad_by_freq=True)),
    ("bag_argmax", [(11, 67)], lambda x: bag(x, mode="max", padding_idx=2)),
    (
        "bag_scales_gradient",
        [(97, 67), (3001,)],
        lambda x, y: bag(x, y, mode="sum", padding_idx=2, include_last_offset=True),
    ),
    *(
        (
            "shorten_rows",
            [(997, 67)],
            lambda x, p=p, limit=limit: bag(
                x, max_norm=limit, norm_type=p, include_last_offset=True
            ),
        )
        for p, limit in ((2, 8), (1.5, 15), (math.inf, 2.5), (0, 3), (-1, 0.003))
    ),
]


def outcome(shapes, call, dtype):
    torch.manual_seed(0)
    inputs = [torch.randn(shape).half().to(dtype).requires_grad_() for shape in shapes]
    result = call(*inputs)
    grads = torch.autograd.grad(result, inputs, torch.rand(result.shape).half().to(dtype))
    return [result.detach(), *grads]


@pytest.mark.parametrize(("kernel", "shapes", "call"), CASES, ids=[each[0] for each in CASES])
@pytest.mark.parametrize("dtype", [torch.float16, torch.float32, torch.float64], ids=str)
def test_a_kernel_equals_its_decomposition_on_any_number_of_threads(kernel, shapes, call, dtype):
    with setting(), Recording() as recording:
        found = outcome(shapes, call, dtype)
    assert kernel in recording.names or dtype is torch.float16
    with setting(threads=1), Recording():  # As above, since `compile` fuses nothing in one.
        torch.testing.assert_close(found, outcome(shapes, call, dtype), rtol=0, atol=0)
    with setting(decomposed=True):
        expected = outcome(shapes, call, dtype)
    tolerance = {torch.float16: 2e-3, torch.float32: 2e-5, torch.float64: 1e-11}[dtype]
    torch.testing.assert_close(found, expected, rtol=tolerance, atol=tolerance)


def test_lengths_and_offsets_in_tensors_are_not_read():
    x, some = torch.randn(4, 2, 3, requires_grad=True), torch.tensor([0, 2])
    with Recording() as recording:
        total = F.ctc_loss(x, torch.tensor([1, 2]), some + 2, some)
        total += F.embedding(some, x[0].T * 2, max_norm=1, scale_grad_by_freq=True).sum()
        for mode in ("mean", "max"):
            total += F.embedding_bag(some, x[1].T * 2, some, 1, mode=mode, padding_idx=0).sum()
        total.backward()
    assert not recording.reads


@pytest.mark.parametrize("decomposed", [False, True])
def test_bags_that_are_empty_tied_or_cut_short(decomposed):
    weight = torch.tensor([[9.0, 9], [1, math.nan], [1, 2], [30, 40]], requires_grad=True)
    indices, edges = torch.tensor([2, 1, 0, 3, 99]), torch.tensor([0, 0, 2, 3])
    options = {"mode": "max", "include_last_offset": True, "padding_idx": 0, "max_norm": 20}
    with setting(decomposed=decomposed):
        found = F.embedding_bag(indices, weight, edges, **options)
        found.sum().backward()
    assert found.nan_to_num(7).tolist() == [[0, 0], [1, 7], [0, 0]]
    assert weight.grad.tolist() == [[0, 0], [0, 1], [1, 0], [0, 0]]
    assert weight[3].tolist() == [30, 40]


@pytest.mark.parametrize("size", [1e-40, 1e-25, 1e25, 2e38])
@pytest.mark.parametrize("decomposed", [False, True])
def test_directions_of_vectors_whose_squares_leave_the_range(size, decomposed):
    narrow = (torch.tensor([[1.0, -1.5, 1.25]]) * size).requires_grad_()
    results = []
    with setting(decomposed=decomposed):
        for x in (narrow, narrow.double()):
            y = F.normalize(x, eps=0)
            results.append([y.float(), *torch.autograd.grad(y[0, 0] * math.sqrt(size), narrow)])
    torch.testing.assert_close(*results, rtol=1e-5, atol=0)


X, I = torch.ones, lambda *values: torch.tensor(values)  # noqa: E741
MISFITS = [
    lambda: ops._cross_entropy(X(3, 2), I(0, 1), None, "mean", -100),
    lambda: ops._cross_entropy(X(2, 2), I(0, 2), None, "mean", -100),
    lambda: ops._nll_loss(X(2, 2), I(0, 1), X(1), "sum", -100),
    lambda: ops._cross_entropy_backward(X(1), X(2, 2), I(0, 1), None, "none", -100),
    lambda: ops._nll_loss_backward(X(()), I(0, -1), None, (2, 2), "sum", -100),
    lambda: ops._multi_margin(X(2, 2), I(0, 2), False, 1.0),
    lambda: ops._multi_margin_backward(X(1), X(2, 2), I(0, 1), False, 1.0),
    lambda: ops._multilabel_margin(X(1, 2), I([0, 2])),
    lambda: ops._multilabel_margin_slopes(X(1, 2), I([0])),
    lambda: ops._ctc_loss(X(2, 1, 2), I(1), I(3), I(1), 0, 1),
    lambda: ops._ctc_loss(X(2, 2, 2), I(1), I(2, 2), I(1, 1), 0, 1),
    lambda: ops._ctc_loss(X(2, 1, 2), I(2), I(2), I(1), 0, 1),
    lambda: ops._ctc_loss_backward(X(2, 1, 2), X(2), I(1), I(2), I(1), 0, 1),
    lambda: ops._directions(X(2), 1, 0.0, "clamp"),
    lambda: ops._directions_backward(X(3), X(2), 0, 0.0, "clamp"),
    lambda: ops._bag_sums(X(2, 2), None, I(0, 1), I(0, 3), False, None, False),
    lambda: ops._bag_sums(X(2, 2), X(1), I(0, 1), I(0, 2), False, None, False),
    lambda: ops._bag_argmax(X(2, 2), I(0, 2), I(0, 2), None),
    lambda: ops._bag_scales_gradient(X(1, 3), X(2, 2), I(0, 1), I(0, 2), None),
    lambda: ops._table_gradient(X(1, 2), None, I(0, 1), None, 2, False, None, False),
    lambda: ops._table_gradient(X(2, 2), None, I(0, 1), I(0, 2, 1), 2, False, None, False),
    lambda: ops._shorten_rows_(X(2, 2), I(-1), None, 1.0, 2.0),
]


@pytest.mark.parametrize("call", MISFITS)
def test_arguments_that_do_not_fit_are_refused(call):
    with pytest.raises((RuntimeError, IndexError), match=r"not fit|out of|offsets|classes"):
        call()
