"""Checkpointing inside the transforms, and the transforms inside a checkpoint."""

import functools

import pytest

import cygrad as torch
from cygrad import nn
from cygrad.func import functional_call, grad, hessian, jacfwd, jacrev, jvp, vmap
from cygrad.utils.checkpoint import checkpoint
from tests.transforms.helpers import backward_gradient, close, values

pytestmark = pytest.mark.beyond_torch
X, W = values(4, 3), values(3, seed=1)


def kept(f):
    return f


def recomputed(f):
    return functools.partial(checkpoint, f, use_reentrant=False)


def loss(w, x=X[0]):
    return ((w * x).sin().exp_() * w.cumsum(0)).square().sum()


def noisy(w, x=X[0]):
    return nn.functional.dropout(torch.outer(w, x).exp()).sin().sum(0)


def over_rows(f, **options):
    return lambda w: vmap(f, (None, 0), **options)(w, X).square().sum()


NESTS = {
    "grad": lambda c: grad(c(loss))(W),
    "closure": lambda c: grad(lambda w: c(lambda x: loss(w, x))(X[0]))(W),
    "jacfwd": lambda c: jacfwd(c(loss))(W),
    "hessian": lambda c: hessian(c(loss))(W),
    "jacrev jacrev": lambda c: jacrev(jacrev(c(loss)))(W),
    "jacrev jacfwd": lambda c: jacrev(jacfwd(c(loss)))(W),
    "mixed partials": lambda c: jacrev(lambda x: grad(c(loss))(W, x))(X[0]),
    "vmap grad": lambda c: vmap(grad(c(loss)), (None, 0))(W, X),
    "backward vmap": lambda c: backward_gradient(over_rows(c(loss)), W),
    "hessian vmap": lambda c: hessian(over_rows(c(loss)))(W),
    "vmap inside": lambda c: backward_gradient(c(over_rows(loss)), W),
    "hessian, vmap inside": lambda c: hessian(c(over_rows(loss)))(W),
    "vmap between two": lambda c: backward_gradient(c(over_rows(c(loss))), W),
    "grad inside": lambda c: jacrev(c(grad(loss)))(W),
    "jvp inside": lambda c: jacrev(c(lambda w: jvp(loss, (w,), (w,))[1]))(W),
    "hessian inside": lambda c: jacrev(c(hessian(loss)))(W),
    "dropout under jacrev": lambda c: jacrev(c(noisy))(W),
    "dropout under vmap": lambda c: grad(over_rows(c(noisy), randomness="different"))(W),
}


@pytest.mark.parametrize("nest", NESTS.values(), ids=NESTS)
def test_a_checkpoint_changes_no_derivative(nest):
    found = []
    for wrapper in (recomputed, kept):
        torch.manual_seed(0)
        found.append(nest(wrapper))
    close(*found)


def test_the_function_does_run_again():
    calls = []
    vmap(grad(recomputed(lambda x: calls.append(x) or loss(x))))(X)
    assert len(calls) == 2


def test_the_second_run_sees_the_tensors_of_functional_call():
    class Model(nn.Module):
        def __init__(self):
            super().__init__()
            self.weight = nn.Parameter(values(3, seed=7))

        def forward(self, x):
            return recomputed(lambda x: loss(self.weight, x))(x)

    model = Model()
    own = model.weight
    found = vmap(grad(lambda w, x: functional_call(model, {"weight": w}, x)), (None, 0))(W, X)
    close(found, vmap(grad(loss), (None, 0))(W, X))
    assert model.weight is own


@pytest.mark.parametrize("transform", [grad, vmap, jacfwd])
def test_the_reentrant_variant_is_refused(transform):
    with pytest.raises(RuntimeError, match="use_reentrant=False"):
        transform(functools.partial(checkpoint, loss, use_reentrant=True))(W)
