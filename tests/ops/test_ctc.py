"""`ctc_loss` against the sum over every path, for scores of any kind."""

import itertools
import math

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import special

import cygrad as torch
import cygrad.nn.functional as F
from tests.ops.matrices import random

LABELS = [[], [1], [1, 1], [2, 1], [1, 1, 2], [1, 2, 1, 2]]


def by_paths(scores, labels):
    """The loss and its gradient."""
    steps, classes = scores.shape
    paths = itertools.product(range(classes), repeat=steps)
    paths = [p for p in paths if [c for c, _ in itertools.groupby(p) if c] == labels]
    totals = np.array([scores[range(steps), path].sum() for path in paths])
    shares = np.tensordot(special.softmax(totals), np.eye(classes)[np.array(paths)], 1)
    return -special.logsumexp(totals), -shares


def computed(scores, labels, dtype=torch.float64, reduction="sum", **options):
    x = torch.tensor(scores, dtype=dtype, requires_grad=True)
    targets = torch.tensor(labels, dtype=torch.int64)
    loss = F.ctc_loss(x, targets, [len(x)], [len(labels)], reduction=reduction, **options)
    loss.backward()
    assert loss.dtype is dtype
    return loss.item(), x.grad.double().numpy()


@pytest.mark.parametrize("labels", LABELS, ids=str)
@pytest.mark.parametrize(("scale", "offset"), [(1, 0), (1e-30, 0), (1, 900), (300, -2000)])
@pytest.mark.parametrize("dtype", [torch.float16, torch.float32, torch.float64], ids=str)
def test_scores_need_not_be_log_probabilities(labels, scale, offset, dtype):
    scores = torch.tensor(random(5, 3) * scale + offset).to(dtype).double().numpy()
    tolerance = max(torch.finfo(dtype).eps, 1e-11)
    for pair in zip(computed(scores, labels, dtype), by_paths(scores, labels), strict=True):
        assert_allclose(*pair, tolerance, tolerance)


@pytest.mark.parametrize("size", [1e30, -1e30])
def test_a_huge_offset_leaves_the_gradient_alone(size):
    loss, gradient = computed(np.full((5, 3), size), [2, 1], torch.float32)
    assert loss == pytest.approx(-5 * size)
    assert_allclose(gradient, by_paths(np.zeros((5, 3)), [2, 1])[1], 1e-6)


def test_a_huge_penalty_that_every_path_pays_once():
    scores = np.zeros((3, 2))
    scores[:, 1] = -1e30
    loss, gradient = computed(scores, [1], torch.float32)
    assert loss == pytest.approx(1e30)
    assert_allclose(gradient.sum(1), -1, 1e-6)
    assert gradient[:, 1].sum() == pytest.approx(-1)


@pytest.mark.parametrize("labels", LABELS, ids=str)
@pytest.mark.parametrize("value", [1e30, math.inf, math.nan])
def test_scores_that_no_path_reads_do_not_matter(labels, value):
    scores = random(5, 3)
    loss, gradient = by_paths(scores, labels)
    found = computed(np.where(gradient == 0, value, scores), labels)
    assert found[0] == pytest.approx(loss)
    assert_allclose(found[1], gradient)


def test_a_long_sequence_in_low_precision():
    scores = special.log_softmax(random(600, 5) * 3, 1).astype(np.float16) - 128
    labels = [1, 2, 3, 4, 4] * 8
    loss, gradient = computed(scores, labels, reduction="mean")
    for dtype, tolerance in ((torch.float32, 1e-6), (torch.float16, 1e-3)):
        found = computed(scores, labels, dtype, "mean")
        assert found[0] == pytest.approx(loss, tolerance)
        assert_allclose(found[1], gradient, 0, tolerance / len(labels))


def test_impossible_classes_and_samples_at_every_order():
    barred = torch.zeros(4, 3, 3, dtype=torch.float64)
    barred[1, 0, 2] = barred[0, 2, 1] = -math.inf
    targets = torch.tensor([[2, 1, 0], [1, 1, 1], [0, 0, 0]])

    def losses(x, zero_infinity=True):
        return F.ctc_loss(x + barred, targets, (4, 4, 3), (2, 3, 0), 0, "none", zero_infinity)

    x = torch.tensor(random(4, 3, 3), requires_grad=True)
    scores = (x + barred).detach().numpy()
    expected = [by_paths(scores[:, 0], [2, 1])[0], 0, -scores[:3, 2, 0].sum()]
    assert_allclose(losses(x).detach(), expected)
    assert losses(x, False)[1] == math.inf
    assert torch.autograd.gradcheck(losses, x, check_forward_ad=True, fast_mode=True)
    assert torch.autograd.gradgradcheck(losses, x, check_fwd_over_rev=True, fast_mode=True)


def test_samples_of_no_frames_and_a_padded_row_of_targets():
    x = torch.tensor(random(2, 2, 3))
    found = F.ctc_loss(x, torch.tensor([1]), (0, 0), (0, 1), reduction="none")
    assert found.tolist() == [0, math.inf]
    found = F.ctc_loss(x[:, 0], torch.tensor([1, 0, 0]), (2,), (1,))
    assert found.item() == pytest.approx(by_paths(x[:, 0].numpy(), [1])[0])
