"""vmap: its dims, its errors and its random numbers."""

import copy

import pytest

import cygrad as torch
from cygrad.func import grad, jacrev, jvp, vmap
from cygrad.nn import functional
from tests.autograd.helpers import cases
from tests.transforms.helpers import backward_gradient, close, looped, values

X, W = values(5, 3), values(3, seed=1)


def test_dims_are_nested_as_the_values_are():
    def f(tree, scale, *, shift):
        return {"sum": tree["x"] + tree["w"][0] + shift, "rest": (tree["x"] * scale, W)}

    dims = ({"w": None, "x": -1}, None)
    out_dims = {"sum": 1, "rest": (0, None)}
    found = torch.vmap(f, dims, out_dims)({"w": [W], "x": X.t()}, 2, shift=W)
    close(found, {"sum": (X + 2 * W).t(), "rest": (2 * X, W)})


@pytest.mark.beyond_torch
def test_a_result_that_ignores_the_batch_is_repeated():
    close(vmap(lambda x: W, out_dims=-1)(X), W[:, None].expand(3, 5))
    close(backward_gradient(lambda w: vmap(lambda x: w * w)(X).sum(), W), 10 * W)


def test_the_function_is_called_once_and_sees_one_example():
    seen = []
    vmap(vmap(lambda x: seen.append((x.shape, x.numel(), len(x))) or x))(values(4, 5, 3))
    assert seen == [((3,), 3, 3)]


def test_nested_levels_keep_their_batches_apart():
    close(vmap(lambda a: vmap(lambda b: a @ b)(X))(X * 2), 2 * X @ X.t())
    close(vmap(vmap(torch.mul, (None, 0), -1), (1, None), 1)(X, W), X[:, :, None] * W)


def test_an_example_with_no_dims_promotes_as_a_scalar():
    assert vmap(lambda x: x * W.float())(W).dtype == (W[0] * W.float()).dtype


@pytest.mark.parametrize("size", [0, 1])
def test_tiny_batches(size):
    close(
        vmap(lambda x: torch.outer(x, W).sum(0), out_dims=1)(X[:size]),
        torch.outer(W, X[:size].sum(1)),
    )


@pytest.mark.parametrize("chunk_size", [1, 2, 5, 9])
def test_chunks_give_the_same_values_and_gradients(chunk_size):
    def f(w, **options):
        return vmap(lambda x, w: (x * w).sin(), (1, None), 1, **options)(X.t(), w)

    close(f(W, chunk_size=chunk_size), f(W))
    close(jacrev(lambda w: f(w, chunk_size=chunk_size))(W), jacrev(f)(W))


def test_each_example_has_its_own_indices():
    index = torch.tensor([[0, 2], [1, 1], [2, 0], [0, 0], [1, 2]])
    for f in (
        lambda x, i: x[i],
        lambda x, i: W[i] * x[i[0, None]],
        lambda x, i: x.gather(0, i),
        lambda x, i: x.index_put((i,), W[:2], accumulate=True),
    ):
        close(vmap(f)(X, index), looped(f)(X, index))
        gradient = grad(lambda x, i, f=f: f(x, i).square().sum())
        close(vmap(gradient)(X, index), looped(gradient)(X, index))


def test_a_write_reaches_the_argument():
    x = X.clone()
    vmap(lambda row: row[1:].mul_(2), 1)(x)
    close(x, torch.cat([X[:1], 2 * X[1:]]))


def test_leaves_can_be_updated_under_no_grad():
    def step(row):
        with torch.no_grad():
            row -= W
        return row.sum()

    x = X.clone().requires_grad_()
    vmap(step)(x)
    close(x, X - W)
    assert x.is_leaf


def test_a_shared_argument_has_a_gradient_for_each_example_inside_and_their_sum_outside():
    def f(w, x):
        return (w * x).sin().sum()

    each = X * (W * X).cos()
    close(vmap(grad(f), (None, 0))(W, X), each)
    close(grad(lambda w: vmap(f, (None, 0))(w, X).sum())(W), each.sum(0))


@pytest.mark.beyond_torch
def test_ordinary_autograd_works_inside():
    w = W.clone().requires_grad_()
    close(vmap(lambda x: torch.autograd.grad((w * x).sin().sum(), w)[0])(X), X * (W * X).cos())
    with pytest.raises(RuntimeError, match="vmap"):
        vmap(lambda x: (w * x).sum().backward())(X)
    assert w.grad is None

    def own_leaf(x):
        x = x.detach().requires_grad_()
        x.sum().backward()
        (x * x).sum().backward()
        x.sum().backward()
        return x.grad

    close(vmap(own_leaf)(X), 2 + 2 * X)


@pytest.mark.beyond_torch
@pytest.mark.filterwarnings("ignore:.*(Anomaly|Error detected)")
def test_anomaly_mode_looks_at_every_example():
    with torch.autograd.detect_anomaly():
        close(vmap(grad(torch.sqrt))(W.abs()), 0.5 / W.abs().sqrt())
        with pytest.raises(RuntimeError, match="SqrtBackward0.*nan"):
            vmap(grad(torch.sqrt))(torch.tensor([1.0, -1.0]))


READS = {
    "item": lambda x: x[0].item(),
    "branch": lambda x: 1 if x[0] > 0 else 2,
    "float": lambda x: float(x[0]),
    "index of a list": lambda x: [1, 2, 3][x.argmax()],
    "tolist": lambda x: x.tolist(),
    "deepcopy": copy.deepcopy,
    "numpy": lambda x: x.numpy(),
    "equal": lambda x: torch.equal(x, W),
    "allclose": lambda x: torch.allclose(x, W),
    "as a fill value": lambda x: torch.full((2,), x[0]),
    "as a slice": lambda x: W[: x.argmax()],
    "mask": lambda x: x[x > 0],
    "nonzero": lambda x: x.nonzero(),
    "unique": lambda x: x.unique(),
    "write": lambda x: W.clone().add_(x),
    "write to an element": lambda x: W.clone().__setitem__(0, x[0]),
    "write by index": lambda x: W.clone().__setitem__(x.argmax()[None], 1),
    "write at an inner level": lambda x: vmap(lambda y: x.clone().mul_(y))(X),
    "out": lambda x: torch.sin(x, out=W.clone()),
}


@pytest.mark.parametrize("read", cases(READS, ["deepcopy"]))
def test_what_would_see_one_example_alone_is_refused(read):
    with pytest.raises((RuntimeError, TypeError), match="vmap|storage|atch"):
        vmap(lambda x: (read(x), x)[1])(X)


@pytest.mark.parametrize(
    ("error", "message", "call"),
    [
        (ValueError, "same size", lambda: vmap(torch.mul)(X, W)),
        (ValueError, "in_dim", lambda: vmap(torch.sin, 2)(X)),
        (ValueError, "in_dim", lambda: vmap(torch.sin)(W[0])),
        (ValueError, "in_dim", lambda: vmap(torch.mul)(X, 2)),
        (ValueError, "in_dims", lambda: vmap(torch.mul, (0,))(X, X)),
        (ValueError, "in_dims", lambda: vmap(torch.sin, [0])(X)),
        (ValueError, "at least one", lambda: vmap(torch.sin, (None,))(X)),
        (ValueError, "out_dims", lambda: vmap(torch.sin, 0, (0, 0))(X)),
        (ValueError, "None", lambda: vmap(torch.sin, 0, None)(X)),
        (IndexError, "range", lambda: vmap(torch.sin, 0, 2)(X)),
        (ValueError, "Tensors", lambda: vmap(lambda x: 1.0)(X)),
        (ValueError, "chunk_size", lambda: vmap(torch.sin, chunk_size=0)(X)),
        (RuntimeError, "randomness", lambda: vmap(torch.sin, randomness="some")(X)),
    ],
)
def test_misuse_is_explained(error, message, call):
    with pytest.raises(error, match=message):
        call()


DRAWS = {
    "rand": lambda x: torch.rand(64),
    "randn": lambda x: torch.randn(64, dtype=torch.complex64),
    "half": lambda x: torch.rand(64, dtype=torch.float16),
    "randint": lambda x: torch.randint(100, (64,)),
    "randperm": lambda x: torch.randperm(64),
    "randn_like": torch.randn_like,
    "randint_like": lambda x: torch.randint_like(x, 100),
    "uniform_": lambda x: x.clone().uniform_(),
    "normal_": lambda x: x.clone().normal_(),
    "exponential_": lambda x: x.clone().exponential_(),
    "bernoulli_": lambda x: x.clone().bernoulli_(0.5),
    "bernoulli": torch.bernoulli,
    "normal": lambda x: torch.normal(x, 1.0),
    "multinomial": lambda x: torch.multinomial(x, 32, True),
    "multinomial without replacement": lambda x: torch.multinomial(x, 32),
    "dropout": functional.dropout,
    "dropout of a shared tensor": lambda x: functional.dropout(torch.ones(64)),
}
HALVES = torch.full((3, 64), 0.5)


def distinct(rows):
    return len({tuple(row) for row in rows.tolist()})


@pytest.mark.parametrize("draw", cases(DRAWS))
@pytest.mark.beyond_torch
def test_randomness(draw):
    torch.manual_seed(0)
    with pytest.raises(RuntimeError, match="randomness"):
        vmap(draw)(HALVES)
    for chunk_size in (None, 2):
        assert distinct(vmap(draw, randomness="different", chunk_size=chunk_size)(HALVES)) == 3
        assert distinct(vmap(draw, randomness="same", chunk_size=chunk_size)(HALVES)) == 1


def test_each_level_has_its_own_randomness():
    def draws(outer, inner):
        return vmap(vmap(lambda x: torch.rand(()), randomness=inner), randomness=outer)(X)

    assert distinct(draws("same", "different")) == distinct(draws("different", "same").t()) == 1
    assert distinct(draws("same", "different").t()) == 3
    assert distinct(draws("different", "different").reshape(-1, 1)) == 15


def test_different_numbers_cannot_fill_a_shared_tensor():
    with pytest.raises(RuntimeError, match="vmap"):
        vmap(lambda x: W.clone().normal_(), randomness="different")(X)


def test_derivatives_use_the_numbers_that_were_drawn():
    def f(x):
        value, pull_back = torch.func.vjp(functional.dropout, x)
        return value, pull_back(x)[0], *jvp(functional.dropout, (x,), (x,))

    value, pulled, other_value, pushed = vmap(f, randomness="different")(HALVES)
    close([pulled, pushed], [value, other_value])
    assert distinct(value) == 3


def test_an_argument_that_holds_itself_is_refused():
    tree = [torch.ones(2)]
    tree.append(tree)
    with pytest.raises(RecursionError):
        torch.vmap(lambda x: x[0])(tree)
