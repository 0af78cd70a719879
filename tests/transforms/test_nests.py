"""Random nests of transforms around random functions.

Each layer is compared with finite differences, or a loop, of the layers inside it. Its function
also closes over the variables of all the layers outside, where perturbations could be confused.
"""

import random

import pytest

import cygrad as torch
from cygrad.func import grad, jacfwd, jacrev, jvp, linearize, vjp, vmap
from tests.transforms.helpers import close, differences, looped, slope, values

pytestmark = pytest.mark.beyond_torch
W, U, ROWS = values(3, 3, seed=1), values(3, seed=2), values(2, 3, seed=3)


def written(a, b):
    c = a * b
    c[1:].mul_(a[:2])
    c[0] = b[2]
    return c


MIXERS = [
    lambda a, b: (a * b).sin(),
    lambda a, b: (W @ a).tanh() * b,
    lambda a, b: torch.outer(a, b).cos() @ a,
    lambda a, b: a.softmax(0) * b.flip(0),
    lambda a, b: a.cumsum(0) / (2 + b * b),
    lambda a, b: a[[2, 0, 0]] * b.logsumexp(0),
    lambda a, b: torch.cat([a[1:] * b[:2], a.dot(b)[None]]),
    lambda a, b: torch.linalg.solve(torch.outer(a, a) + torch.eye(3), b),
    lambda a, b: torch.where(U > 0, a.square(), a * b).roll(1),
    lambda a, b: a.index_add(0, torch.tensor([1, 1, 0]), a * b),
    lambda a, b: (torch.complex(a, b) * 0.5j).exp().real,
    written,
]


def by_autograd(f, x):
    x = x if x.requires_grad else x + torch.zeros(3, requires_grad=True)
    point = x.view_as(x)
    return torch.autograd.grad(f(point) @ U, point, create_graph=True)[0]


# Each maps three numbers to three: by a transform, and without one.
LAYERS = {
    "grad": (lambda f, x: grad(lambda y: f(y) @ U)(x), lambda f, x: U @ differences(f, x)),
    "vjp": (lambda f, x: vjp(f, x)[1](x.cos())[0], lambda f, x: x.cos() @ differences(f, x)),
    "jvp": (lambda f, x: jvp(f, (x,), (x.cos(),))[1], lambda f, x: slope(f, x, x.cos().detach())),
    "jvp value": (lambda f, x: jvp(f, (x,), (U,))[0], lambda f, x: f(x)),
    "linearize": (lambda f, x: linearize(f, x)[1](U), lambda f, x: slope(f, x, U)),
    "jacrev": (lambda f, x: jacrev(f)(x) @ x, lambda f, x: differences(f, x) @ x),
    "jacfwd": (lambda f, x: x @ jacfwd(f)(x), lambda f, x: x @ differences(f, x)),
    "autograd": (by_autograd, lambda f, x: U @ differences(f, x)),
    "vmap": (
        lambda f, x: vmap(f, 1, 1)((ROWS * x).t()).prod(1),
        lambda f, x: looped(f)(ROWS * x).prod(0),
    ),
    "vmap of constants": (
        lambda f, x: vmap(f)(ROWS).prod(0) * x,
        lambda f, x: looped(f)(ROWS).prod(0) * x,
    ),
}


def nest(names, mixers, outer, replaced):
    """The function inside these layers, with the reference in place of layer number `replaced`."""

    def function(x):
        mixed = mixers[0](x, outer[-1]) + outer[len(outer) // 2] * x
        if not names:
            return mixed
        inner = nest(names[1:], mixers[1:], [*outer, x], replaced - 1)
        return LAYERS[names[0]][replaced == 0](inner, mixed * 0.5)

    return function


@pytest.mark.parametrize("seed", range(150))
def test_a_random_nest_matches_finite_differences(seed):
    chance = random.Random(seed)
    names = chance.choices(list(LAYERS), k=chance.randint(2, 4))
    mixers = chance.choices(MIXERS, k=len(names) + 1)
    x = values(3, seed=seed)
    # From the innermost out, so that each reference differentiates what has just been checked.
    for start in reversed(range(len(names))):
        layers = names[start:], mixers[start:], [U]
        close(nest(*layers, replaced=-1)(x), nest(*layers, replaced=0)(x), 1e-6)
