"""What shares memory with what, and that a write never spoils a gradient."""

import copy
import gc
import pickle
import sys
import weakref

import numpy as np
import pytest

import cygrad as torch
import cygrad.numpy as cnp
from cygrad.numpy._array import layout_of

POINT = np.linspace(0.2, 0.9, 6)


def check(line):
    """Statements and a result, joined by semicolons, on plain arrays and on ours."""
    *statements, result = line.split("; ")

    def total(x):
        names = {"np": np, "x": x, "M": np.cos(np.arange(36.0)).reshape(6, 6)}
        exec("\n".join(statements), names)
        found = np.ravel(eval(result, names))
        return (found * np.cos(np.arange(found.size))).sum()

    slopes = [(total(POINT + h) - total(POINT - h)) / 2e-6 for h in 1e-6 * np.eye(6)]
    for function in (total, torch.compile(total)):
        for _ in range(4):
            value, gradient = cnp.value_and_grad(function)(POINT)
            np.testing.assert_allclose(value, total(POINT.copy()), 1e-12)
            np.testing.assert_allclose(gradient, slopes, 1e-6, 1e-7)


@pytest.mark.parametrize(
    "line",
    [
        "y = x**2; total = y[0]; for i in range(1, 6): total += y[i]; y / total",
        "y = 2 * x; y[0], y[1] = y[1], y[0]; y**2",
        "y = x.reshape(3, 2) * 2; y[0], y[1] = y[1], y[0]; y**2",
        "y = 2 * x; z = y.flatten(); z[0] = 0; y",
        "y = 2 * x; z = y[::2].ravel(); z[0] = 0; y",
        "y = x.reshape(2, 3)[:, [0, 2]]; z = y.reshape(-1); z[0] = 0; y",
        "y = np.outer(x, x).reshape(2, 3, 6)[..., [[0, 2]], 1:3]; y.T.ravel()[0] = 0; y.ravel('K')",
        "y = np.exp(x); y[1:] *= y[:-1]; y += 1; y",
        "y = np.exp(x); v = y[2:]; w = v[::-1]; s = np.sin(w); y[3] = 0; w *= x[:4]; y + s.sum()",
        "y = np.exp(x); v = y.reshape(2, 3).T; y *= y; v[0] += 1; y += v.sum(); y + v[1, 1]",
        "x[0] = x[1] * x[2]; x **= 2; x",
        "y = x * 1; for row in y.reshape(3, 2): row *= row[0]; y",
        "y = x * 1; for i, each in enumerate(y): y[-1] += each * i; y",
        "y = x * 1; y[[0, 0, 1]] = x[3:] ** 2; y[[2, 2]] += x[:2]; y",
        "y = x * 1; y[y > 0.5] *= x[0]; y[y < 0.3] = 7; y",
        "y = np.outer(x, x).reshape(2, 3, 6); y[0, :, [1, 2]] = x.reshape(2, 3); y[[1], :, 2]",
        "y = np.outer(x, x); d = np.einsum('ii->i', y); d *= x; y",
        "y = np.outer(x, x); d = np.einsum('ij->ji', y); d[0] = x; y",
        "y = np.outer(x, x); y.flat[::7] = x; y.flat[3] *= 2; y",
        "y = x * 1; a, b = np.split(y, 2); a *= b; b[:] = a[0]; y",
        "y = x * (1 + 2j); r = y.real; s = y * y; y.imag = x**2; r *= 3; abs(y + s)",
        "y = np.exp(x); np.nan_to_num(y, copy=False); np.sin(y, out=y, where=x > 0.5); y",
        "y = M @ x; M[:] = 0; y * (M + 1)",
        "B = np.ones((900, 6)); y = B @ x; B[0] = 2; y = y * (B @ x); B[:] = 0; y",
        "k = np.array([0, 1]); y = x[k]; k[:] = 5; y",
        "m = x > 0.5; y = np.where(m, x**2, x); m[:] = False; y",
        "s = x[0] * 2; t = s; t += 1; z = np.zeros_like(s); w = z; w += s; x * s + t + z",
        "n = np.zeros_like(x, int); n[:] = 5 * x + 0.01; x * n",
    ],
)
def test_writes_mean_what_they_do_in_numpy(line):
    check(line)


def test_the_callers_argument_is_not_written():
    point = POINT.copy()

    def spoil(x):
        x *= 2
        return x.sum()

    assert cnp.grad(spoil)(point).tolist() == [2] * 6
    assert point.tolist() == POINT.tolist()


@pytest.mark.parametrize(
    "step", ["u[i + 1] = np.sin(u[i]) * x", "u[i + 1, 0] = u[i, 0] * u[i, 1]", "u[i] *= x",
             "row = u[i]; u[i + 1] += np.dot(np.eye(6) * x, row)"],
)  # fmt: skip
def test_a_loop_that_fills_a_history_copies_it_once(step):
    x = cnp.array(POINT, requires_grad=True)
    names, moves = {"np": np, "x": x, "u": cnp.ones((50, 6)) * x}, 0
    for names["i"] in range(49):
        before = layout_of(names["u"]).data_ptr()
        exec(step, names)
        moves += before != layout_of(names["u"]).data_ptr()
    assert moves <= 1


def test_a_large_constant_is_saved_once():
    matrix, x = np.ones((100, 100)), cnp.array(np.ones(100), requires_grad=True)
    products = [(matrix * x).tensor for _ in range(3)]
    assert len({each.grad_fn._saved_self.data_ptr() for each in products}) == 1


def test_tensors_convert_without_a_copy_and_keep_their_history():
    tensor = torch.tensor([1.0, 2.0], requires_grad=True)
    array = cnp.asarray(tensor)
    assert array.tensor is tensor
    square = array * array
    assert square.tensor.data_ptr() == square.tensor.data_ptr() != 0
    array[0] = 5
    assert tensor.tolist() == [1, 2]
    (square.tensor.sum() + array.tensor.sum()).backward()
    assert tensor.grad.tolist() == [2, 5]


def test_an_element_does_not_follow_a_tensor():
    tensor = torch.zeros(8)
    element = cnp.asarray(tensor)[0]
    tensor += 1
    assert element == 0


def test_a_leaf_is_trained_under_no_grad():
    x = cnp.array([1.0, 2.0], requires_grad=True)
    first, start, tail = x[0], x.detach(), x[1:]
    for _ in range(2):
        (x * x).sum().backward()
        with torch.no_grad():
            x -= 0.25 * x.grad
        x.grad = None
    assert x.detach().tolist() == [0.25, 0.5]
    assert (first.detach(), start.tolist(), tail.detach().tolist()) == (1, [1, 2], [0.5])
    tail.backward([3.0])
    assert x.grad.tolist() == [0, 3]


def test_a_write_under_no_grad_keeps_other_gradients():
    x = cnp.array([1.0, 2.0], requires_grad=True)
    y = np.exp(x)
    total = y.sum()
    with torch.no_grad():
        y[0] = 0
    (total + y[1]).backward()
    np.testing.assert_allclose(x.grad, np.exp([1, 2]) * [1, 2])


def test_a_plain_view_neither_writes_nor_goes_stale():
    array = cnp.zeros(3)
    plain = np.asarray(array)[1:]
    with pytest.raises(ValueError, match="read-only"):
        plain[0] = 1
    with pytest.raises(RuntimeError, match="would miss the write"):
        array[1] = 1
    del plain
    kept = np.array(array)
    array += 1
    assert (array.tolist(), kept.tolist()) == ([1, 1, 1], [0, 0, 0])


@pytest.mark.parametrize("view", [lambda a: np.broadcast_to(a, (2, 2, 2)), np.diag, np.diagonal])
def test_numpys_read_only_views_are_read_only(view):
    with pytest.raises(ValueError, match="read-only"):
        view(cnp.ones((2, 2)))[1:][0] = 0


def test_a_failed_write_changes_nothing():
    y = cnp.array(POINT, requires_grad=True) * 1
    for error, line in [
        (ValueError, "y[:2] = y[:3]"), (ValueError, "y[[0, 1]] = y[:3]"), (IndexError, "y[6] = 0"),
        (IndexError, "y[[0, 6]] = 0"), (ValueError, "y += y[:2]"), (TypeError, "y += 1j"),
        (ValueError, "y += y[:, None]"), (IndexError, "y[0.5] = 0"), (IndexError, "y[y] = 0"),
        (ValueError, "y[0] = 'text'"), (ValueError, "del y[0]"),
    ]:  # fmt: skip
        with pytest.raises(error):
            exec(line, {"y": y})
        assert y.detach().tolist() == POINT.tolist()


def test_copies_and_pickles():
    x = cnp.array(POINT, requires_grad=True)
    sum(each(x[1:]).sum() for each in (copy.copy, copy.deepcopy)).backward()
    assert x.grad.tolist() == [0, 2, 2, 2, 2, 2]
    for array in (x, x.detach(), x.detach()[0], cnp.arange(3)):
        again = pickle.loads(pickle.dumps(array))
        assert (type(again), repr(again)) == (type(array), repr(array))
    with pytest.raises(TypeError, match="would drop the gradient"):
        pickle.dumps(x * 2)
    with pytest.raises(TypeError, match="would drop the gradient"):
        cnp.grad(lambda y: pickle.loads(pickle.dumps(y)) * y)(1.0)


def test_arrays_die_without_the_collector():
    gc.disable()
    try:
        owner = cnp.array(POINT, requires_grad=True) * 2
        views = [owner[i:] for i in range(5)]
        del views[2]
        owner[0] = views[0][1]
        references = [weakref.ref(each) for each in (owner, owner.tensor, *views)]
        del owner, views
        assert [each() for each in references] == [None] * 6
    finally:
        gc.enable()


@pytest.mark.parametrize(
    "line",
    ["a[1:] + b", "2.5 * b", "b[0]", "b.tensor", "b[::2].T", "a[[0]]", "b[0] = a[1]", "b *= a[0]",
     "a[1:] += b", "np.sin(b)", "np.var(b)", "np.sign(b)", "b < 1", "POINT * a", "list(b)"],
)  # fmt: skip
def test_no_operation_keeps_a_reference(line):
    a = cnp.array(POINT, requires_grad=True) * 1
    names = {"np": np, "POINT": POINT, "a": a, "b": a[1:]}
    before = [sys.getrefcount(each) for each in names.values()]
    exec(line, dict(names))
    assert [sys.getrefcount(each) for each in names.values()] == before


def test_an_array_cannot_be_left_without_values():
    with pytest.raises(TypeError, match="make an array with"):
        cnp.ndarray((2,))
    with pytest.raises(TypeError, match="cannot be subclassed"):
        type("Mine", (cnp.ndarray,), {})
    blank = cnp.ndarray.__new__(cnp.ndarray)
    for line in ("a + 1", "a[0]", "a[0] = 1", "a += 1", "len(a)", "-a", "a.tensor", "list(a)"):
        with pytest.raises(TypeError, match="make an array with"):
            exec(line, {"a": blank})
