"""How each sampler uses the words of MT19937, for which NumPy's is the reference.

`tools/compare/seeds.py` holds the same samplers to PyTorch itself.
"""

import struct
import threading

import mpmath
import numpy as np
import pytest

import cygrad as torch
from cygrad._core.registry import ops

WORDS = np.random.RandomState(7).randint(2**32, size=8000, dtype="uint32").astype("uint64")
LONGS = WORDS[0::2] << 32 | WORDS[1::2]
FLOATS, DOUBLES = (WORDS % 2**24) / 2**24, (LONGS % 2**53) / 2**53
WAITS, WEIGHTS = -np.log1p(-DOUBLES), np.arange(1.0, 21)


def normals(for_radius, for_angle):
    radius, angle = np.sqrt(-2 * np.log1p(-for_radius)), 2 * np.pi * for_angle
    return np.stack([radius * np.cos(angle), radius * np.sin(angle)], 1).ravel()


def blocks(fractions, n):
    halves = fractions[: n // 16 * 16].reshape(-1, 2, 8)
    return normals(halves[:, 0], halves[:, 1])


def with_last_block(fractions, n, start):
    return np.append(blocks(fractions, n)[: n - 16], blocks(fractions[start:], 16))


def shuffled(n):
    order = list(range(n))
    for i in range(n - 1):
        j = i + int(WORDS[i]) % (n - i)
        order[i], order[j] = order[j], order[i]
    return order


BOUNDS = WEIGHTS.cumsum() / WEIGHTS.sum()
SINGLES = normals(DOUBLES[1::2], DOUBLES[0::2])
# An expression, its values in order, and how many words it takes.
RULES = [
    ("torch.rand(1500)", FLOATS, 1500),
    ("torch.rand(700, dtype=torch.float64)", DOUBLES, 1400),
    ("torch.empty(99).uniform_(-2, 3)", FLOATS * 5 - 2, 99),
    ("torch.empty(9, 7).t().uniform_().t()", FLOATS, 63),
    ("torch.randn(1024)", blocks(FLOATS, 1024), 1024),
    ("torch.randn(1001)", with_last_block(FLOATS, 1001, 1001), 1017),
    ("torch.randn(20, dtype=torch.float64)", with_last_block(DOUBLES, 20, 20), 72),
    ("torch.randn(20, dtype=torch.half)", with_last_block(FLOATS, 20, 16).astype("f2"), 32),
    ("torch.cat([torch.randn(3), torch.randn(()).view(1), torch.randn(15)])", SINGLES, 40),
    ("torch.empty(33, 31).t().normal_(1, 2).t()", SINGLES * 2 + 1, 2048),
    ("torch.randint(-3, 10, (999,))", (WORDS % 13).astype(int) - 3, 999),
    ("torch.randint(2**28 - 1, (999,))", WORDS % (2**28 - 1), 999),
    ("torch.randint(10**15, (999,))", LONGS % 10**15, 1998),
    ("torch.empty(9, dtype=torch.int64).random_()", LONGS % 2**63, 18),
    ("torch.empty(9, dtype=torch.int32).random_()", WORDS % 2**31, 9),
    ("torch.randperm(1500)", shuffled(1500), 1499),
    ("torch.empty(999).bernoulli_(0.3)", DOUBLES < 0.3, 1998),
    ("torch.bernoulli(torch.full((999,), 0.3))", FLOATS < 0.3, 999),
    ("torch.dropout(torch.ones(9, 7).t(), 0.3, True).t() > 0", DOUBLES < 0.7, 126),
    ("torch.empty(99).exponential_(2)", WAITS / 2, 198),
    ("torch.tensor(WEIGHTS).multinomial(1)", np.argsort(WAITS[:20] / WEIGHTS), 40),
    ("torch.tensor(WEIGHTS).multinomial(5)", np.argsort(WAITS[:20] / WEIGHTS), 40),
    ("torch.tensor(WEIGHTS).multinomial(9, True)", BOUNDS.searchsorted(DOUBLES), 18),
    ("torch._standard_gamma(torch.full((9,), 2.0))[:3]", [1.4842472, 2.9015152, 4.9410605], 46),
]  # fmt: skip


@pytest.mark.parametrize(("expression", "values", "words"), RULES, ids=[row[0] for row in RULES])
def test_a_sampler_follows_its_rule(expression, values, words):
    torch.manual_seed(7)
    found = eval(expression).numpy().ravel()
    expected = np.asarray(values)[: len(found)]
    if found.dtype.kind == "f":
        np.testing.assert_allclose(found, expected, 0, 4e-6 if found.itemsize < 8 else 1e-13)
    else:
        assert found.tolist() == expected.tolist()
    assert torch.rand(()).item() == FLOATS[words]


def test_a_state_keeps_the_normal_that_waits():
    generator = torch.Generator().manual_seed(7)
    torch.randn(1, generator=generator)
    for twin in (generator.clone_state(), torch.Generator().set_state(generator.get_state())):
        found = torch.randn(2, dtype=torch.float64, generator=twin)
        assert found.tolist() == pytest.approx(SINGLES[1:3])


def released_state(seed, *position):
    data = struct.pack("<8sQ4Q?7xI4x", b"SFC64\0\0\1", seed, *position, False, 0)
    return torch.tensor(list(data), dtype=torch.uint8)


def test_a_state_of_the_first_release_seeds_the_stream():
    def draws(*fields):
        generator = torch.Generator().set_state(released_state(*fields))
        assert generator.initial_seed() == fields[0]
        twin = torch.Generator().set_state(generator.get_state())
        drawn = torch.rand(4000, generator=generator)
        assert drawn.equal(torch.rand(4000, generator=twin)) and abs(drawn.mean() - 0.5) < 0.02
        return drawn

    assert draws(5, 1, 2, 3, 4).equal(draws(5, 1, 2, 3, 4))
    assert (draws(5, 1, 2, 3, 4) != draws(5, 1, 2, 3, 5)).all()


@pytest.mark.parametrize("zeroed", [slice(8, 12), slice(12, 16), slice(24, None)])
def test_a_damaged_state_is_refused_and_changes_nothing(zeroed):
    generator = torch.Generator().manual_seed(7)
    state = torch.Generator().get_state()
    state[zeroed] = 0
    with pytest.raises(RuntimeError, match="not the state"):
        generator.set_state(state)
    assert generator.initial_seed() == 7 and torch.rand((), generator=generator) == FLOATS[0]


def test_threads_take_whole_draws_in_turn():
    generator, found = torch.Generator().manual_seed(7), []

    def work():
        found.extend(torch.rand(50_000, generator=generator)[-1].item() for _ in range(5))

    threads = [threading.Thread(target=work) for _ in range(3)]
    for step in (threading.Thread.start, threading.Thread.join):
        for thread in threads:
            step(thread)
    expected = torch.rand(15, 50_000, generator=generator.manual_seed(7))[:, -1]
    assert sorted(found) == sorted(expected.tolist())


def test_a_draw_in_place_is_a_write_like_any_other():
    x, y = torch.ones(20, requires_grad=True), torch.ones(20)
    product = x * y
    y.normal_()
    with pytest.raises(RuntimeError, match="modified by an inplace"):
        product.sum().backward()
    with pytest.raises(RuntimeError, match="leaf"):
        x.uniform_()


@pytest.mark.parametrize("shape", [1e-3, 0.3, 1, 4, 9.99, 10, 50, 3000])
def test_gamma_slopes_in_both_tails(shape):
    def slope(x):
        ends = (0, x) if x < shape else (x, mpmath.inf)
        change = mpmath.diff(lambda a: mpmath.gammainc(a, *ends, regularized=True), shape)
        scale = mpmath.exp(mpmath.loggamma(shape) + x - shape * mpmath.log(x))
        return float(abs(change) * scale)

    ratios = [0.9, 1, 1.1] if shape > 100 else [1e-30, 0.3, 0.38, 1, 2.1, 2.7, 2.8]
    points = [shape * ratio for ratio in ratios] + [2 * shape + 3.9, 2 * shape + 4.1][
        : 2 * (shape < 100)
    ]
    with mpmath.workdps(30):
        expected = [slope(mpmath.mpf(x)) for x in points]
    logs = torch.tensor(points, dtype=torch.float64).log()
    found = ops._gamma_log_slope(torch.full_like(logs, shape), logs)
    np.testing.assert_allclose(found.numpy(), expected, rtol=1e-10)


def test_trials_with_a_tensor_of_chances_fill_in_the_order_of_memory():
    chances, draws = torch.linspace(0, 1, 50), []
    for target, each in (torch.empty(50, 4), chances[:, None]), (torch.empty(50, 4).t(), chances):
        draws.append(target.bernoulli_(each, generator=torch.Generator().manual_seed(1)))
    assert draws[0].equal(draws[1].t())
