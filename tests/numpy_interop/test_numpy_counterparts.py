"""Every counterpart against NumPy itself: structure, values, derivatives and batches."""

import inspect

import numpy as np
import pytest
import scipy.special
from numpy_samples import INPUTS, SAMPLES, WRITERS, as_function

import cygrad as torch
from cygrad._numpy import functions, ufuncs
from cygrad._numpy.special import SCIPY
from cygrad._numpy.table import FUNCTIONS
from cygrad._numpy.ufunc_table import NUMPY


@pytest.fixture
def counterparts_only(monkeypatch):
    """Integer tensors cannot be tracked, and NumPy itself would answer for them."""
    for module in (functions, ufuncs):
        monkeypatch.setattr(module, "is_tracked", lambda value: True)


def as_tensors(arrays):
    return [torch.tensor(each, requires_grad=each.dtype.kind in "fc") for each in arrays]


def assert_same(found, expected, tolerance=1e-9):
    if isinstance(expected, (tuple, list)):
        assert isinstance(found, type(expected))
        for ours, theirs in zip(found, expected, strict=True):
            assert_same(ours, theirs, tolerance)
    elif isinstance(found, torch.Tensor):
        found, expected = found.numpy(force=True), np.asarray(expected)
        assert found.shape == expected.shape
        assert found.dtype.kind.replace("u", "i") == expected.dtype.kind.replace("u", "i")
        tolerance = max(tolerance, 1e-6) if found.dtype == np.float32 else tolerance
        np.testing.assert_allclose(found, expected, tolerance, tolerance / 100)
    else:
        np.testing.assert_equal(found, expected)


def reals_in(result):
    """All the inexact numbers of a result, as one real vector, with NaN made zero."""
    if isinstance(result, (tuple, list)):
        return np.concatenate([np.zeros(0), *map(reals_in, result)])
    if not isinstance(result, (torch.Tensor, np.ndarray, np.generic)):
        return np.zeros(0)
    if np.result_type(result).kind not in "fc":
        return np.zeros(0)
    flat = np.ravel(result)
    return np.nan_to_num(np.concatenate([np.real(flat), np.imag(flat)]))


@pytest.mark.parametrize("sample", SAMPLES)
def test_against_numpy(sample, counterparts_only):
    function, arrays = as_function(sample)
    with np.errstate(all="ignore"):
        expected = function(*arrays)
    tensors = as_tensors(arrays)
    found = function(*tensors)
    assert_same(found, expected)
    assert [each.tobytes() for each in arrays] == [x.numpy(force=True).tobytes() for x in tensors]

    if any(each.requires_grad for each in tensors) and len(reals_in(expected)):
        first = next(each for each in tensors if each.requires_grad)

        def vector(*inputs):
            # Joining an input gives the result a history, so a lost one shows as a wrong zero.
            return np.concatenate([reals_in(function(*inputs)), reals_in(first.sum() * 0)])

        assert torch.autograd.gradcheck(vector, tensors, check_forward_ad=True, fast_mode=True)

    if not sample.startswith("~") and isinstance(found, torch.Tensor):
        others = [each * 0.9 if each.dtype.kind in "fc" else each[::-1] for each in arrays]
        batches = [torch.tensor(np.stack(pair)) for pair in zip(arrays, others, strict=True)]
        with np.errstate(all="ignore"):
            assert_same(torch.vmap(function)(*batches), np.stack([expected, function(*others)]))


@pytest.mark.parametrize("name", WRITERS)
def test_files_take_the_values(name, tmp_path):
    path = tmp_path / {"save": "x.npy", "savetxt": "x.txt"}.get(name, "x.npz")
    getattr(np, name)(path, *as_tensors([INPUTS["v"]]))
    loaded = np.loadtxt(path) if name == "savetxt" else np.load(path)
    np.testing.assert_array_equal(loaded["arr_0"] if "savez" in name else loaded, INPUTS["v"])


def test_every_counterpart_has_a_sample():
    called = {getattr(np, name) for name in WRITERS}

    class Spy(np.ndarray):
        depth = 0  # What NumPy calls on its own behalf does not count.

        def __iter__(self):  # NumPy dispatches `roots` on the elements, which a tensor keeps 0-d.
            return (self[i, ...] for i in range(len(self)))

        def __array_function__(self, func, types, args, kwargs):
            called.update([func] if Spy.depth == 0 else [])
            Spy.depth += 1
            try:
                found = getattr(func, "_implementation", func)(*args, **kwargs)
            finally:
                Spy.depth -= 1
            return found.view(Spy) if type(found) is np.ndarray else found

    for sample in SAMPLES:
        function, arrays = as_function(sample)
        with np.errstate(all="ignore"):
            function(*(each.view(Spy) for each in arrays))
    assert sorted(each.__name__ for each in FUNCTIONS.keys() - called) == []
    for prefix, module, rules in (("np", np, NUMPY), ("sp", scipy.special, SCIPY)):
        text = "\n".join(SAMPLES)
        names = [name for name in rules if hasattr(module, name) and name[0] != "_"]
        assert [name for name in names if f"{prefix}.{name}(" not in text] == []


def test_all_of_numpy_is_covered_but_dates():
    overridable = {
        each
        for module in (np, np.linalg, np.fft, np.emath)
        for each in vars(module).values()
        if isinstance(each, type(np.sum))
    }
    deprecated = {"in1d", "trapz"}
    missing = {each.__name__ for each in overridable - FUNCTIONS.keys()} - deprecated
    dates = {"busday_count", "busday_offset", "is_busday", "datetime_as_string"}
    lacking = {x.__name__ for x in vars(np).values() if isinstance(x, np.ufunc)} - NUMPY.keys()
    if np.lib.NumpyVersion(np.__version__) >= "2.5.0":
        pytest.skip("a later NumPy may have more functions")
    assert (missing, lacking) == (dates, {"isnat"})


def test_arguments_have_numpys_names_order_and_defaults():
    wrong = []
    for original, counterpart in FUNCTIONS.items():
        ours = list(inspect.signature(counterpart.function).parameters.values())
        try:
            theirs = list(inspect.signature(original).parameters.values())
        except ValueError:
            continue
        if ours[0].name == "args":  # It passes them on to NumPy.
            continue
        by_name = {each.name: each for each in ours}
        for place, each in enumerate(theirs):
            if each.kind is each.POSITIONAL_OR_KEYWORD and place < len(ours):
                mine = ours[place] if ours[place].name == each.name else None
            else:
                mine = by_name.get(each.name)
            if each.kind not in (each.POSITIONAL_OR_KEYWORD, each.KEYWORD_ONLY):
                continue
            if each.name in ("like", "interpolation", "newshape", "bias", "ddof", "ndmax"):
                continue  # NumPy takes the first itself, and the others come and go.
            unset = each.default is each.empty or repr(each.default) == "<no value>"
            if mine is None or not (unset or mine.default == each.default):
                wrong.append((original.__name__, each.name))
    assert wrong == []
