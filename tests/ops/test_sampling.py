"""The samplers against their distributions, generators' states, and dropout."""

import copy
import pickle
from collections import Counter

import numpy as np
import pytest
from scipy import stats

import cygrad
import cygrad.nn.functional as F
from cygrad._compile.record import Recording
from cygrad._ops import pieces
from cygrad.quasirandom import SobolEngine

COUNT = 20000
UNLIKELY = 1e-4


@pytest.fixture(autouse=True)
def seeded():
    with cygrad.random.fork_rng():
        cygrad.manual_seed(0)
        yield


def fits(draws, probabilities):
    """Whether draws follow the probabilities of the outcomes that a mapping lists."""
    counts = Counter(draws)
    observed = [counts[each] for each in probabilities]
    expected = np.array(list(probabilities.values())) * len(draws)
    return set(counts) <= set(probabilities) and stats.chisquare(observed, expected)[1] > UNLIKELY


def capped(distribution, first, last):
    return {k: distribution.pmf(k) for k in range(first, last)} | {last: distribution.sf(last - 1)}


CONTINUOUS = {
    "uniform": (lambda x, **how: x.uniform_(-1, 3, **how), stats.uniform(-1, 4)),
    "normal_": (lambda x, **how: x.normal_(1, 2, **how), stats.norm(1, 2)),
    "normal": (lambda x, **how: cygrad.normal(x + 1, x + 2, **how), stats.norm(1, 2)),
    "sized": (lambda x, **how: cygrad.normal(1, 2, x.shape, **how), stats.norm(1, 2)),
    "exponential": (lambda x, **how: x.exponential_(4, **how), stats.expon(scale=0.25)),
    "cauchy": (lambda x, **how: x.cauchy_(1, 2, **how), stats.cauchy(1, 2)),
    "log_normal": (lambda x, **how: x.log_normal_(0, 0.5, **how), stats.lognorm(0.5)),
}
DISCRETE = {
    "bernoulli": (lambda x, **how: (x + 0.3).bernoulli(**how), {0: 0.7, 1: 0.3}),
    "bernoulli_": (lambda x, **how: x.bool().bernoulli_(0.3, **how), {0: 0.7, 1: 0.3}),
    "random": (lambda x, **how: x.random_(-1, 1, **how), {-1: 0.5, 0: 0.5}),
    "randint_like": (lambda x, **how: cygrad.randint_like(x, 2, **how), {0: 0.5, 1: 0.5}),
    "geometric": (lambda x, **how: x.geometric_(0.4, **how), capped(stats.geom(0.4), 1, 6)),
    "poisson": (lambda x, **how: cygrad.poisson(x + 2, **how), capped(stats.poisson(2), 0, 6)),
    "binomial": (
        lambda x, **how: cygrad.binomial(x + 9, x + 0.3, **how),
        capped(stats.binom(9, 0.3), 0, 6),
    ),
    "multinomial": (
        lambda x, **how: cygrad.tensor([0.0, 1, 0, 3, 0]).multinomial(len(x), True, **how),
        {1: 0.25, 3: 0.75},
    ),
}


@pytest.mark.parametrize("name", CONTINUOUS)
def test_continuous_distributions(name):
    draw, distribution = CONTINUOUS[name]
    assert stats.kstest(draw(cygrad.zeros(COUNT)).numpy(), distribution.cdf).pvalue > UNLIKELY


@pytest.mark.parametrize("name", DISCRETE)
def test_discrete_distributions(name):
    draw, probabilities = DISCRETE[name]
    assert fits(draw(cygrad.zeros(COUNT)).long().clamp(max=6).tolist(), probabilities)


@pytest.mark.parametrize("name", CONTINUOUS | DISCRETE)
def test_a_generator_stands_alone(name):
    draw, _ = (CONTINUOUS | DISCRETE)[name]
    before = cygrad.get_rng_state()
    first, again, other = (
        draw(cygrad.zeros(50), generator=cygrad.Generator().manual_seed(seed)) for seed in (1, 1, 2)
    )
    assert first.equal(again)
    assert not first.equal(other)
    assert cygrad.get_rng_state().equal(before)


def test_multinomial_without_replacement():
    pairs = cygrad.tensor([1.0, 0, 1, 2]).expand(COUNT, 4).multinomial(2)
    expected = {(0, 2): 1, (2, 0): 1, (0, 3): 2, (2, 3): 2, (3, 0): 3, (3, 2): 3}
    assert fits(list(map(tuple, pairs.tolist())), {pair: n / 12 for pair, n in expected.items()})


def test_every_order_is_as_likely():
    orders = [tuple(cygrad.randperm(3).tolist()) for _ in range(1200)]
    assert all(sorted(each) == [0, 1, 2] for each in orders)
    assert fits(orders, dict.fromkeys(orders, 1 / 6))


def test_the_widest_ranges_of_integers():
    x = cygrad.empty(2000, dtype=cygrad.int64)
    assert fits((x.random_() >> 62).tolist(), {0: 0.5, 1: 0.5})
    assert fits((x.random_(-(2**63), None) >> 62).tolist(), dict.fromkeys(range(-2, 2), 0.25))
    assert fits((x.random_(-(2**62), None) >> 62).tolist(), dict.fromkeys(range(-1, 2), 1 / 3))
    assert fits((x.random_(3 * 2**61) >> 61).tolist(), dict.fromkeys(range(3), 1 / 3))


def test_a_state_resumes_the_stream():
    generator = cygrad.Generator().manual_seed(5)
    cygrad.rand(3, generator=generator)  # An odd count leaves half a word over.
    twins = [
        cygrad.Generator().set_state(generator.get_state()),
        pickle.loads(pickle.dumps(generator)),
        copy.deepcopy(generator),
    ]
    expected = cygrad.rand(5, generator=generator)
    for twin in twins:
        assert twin.initial_seed() == 5
        assert cygrad.rand(5, generator=twin).equal(expected)


def test_a_bad_state_changes_nothing():
    state = cygrad.get_rng_state()
    for bad in (state[:-1], cygrad.zeros_like(state)):
        with pytest.raises(RuntimeError, match="not the state"):
            cygrad.set_rng_state(bad)
    with pytest.raises(TypeError, match="uint8"):
        cygrad.set_rng_state(state.float())
    assert cygrad.get_rng_state().equal(state)


@pytest.mark.parametrize("devices", [None, []])
def test_fork_rng_puts_the_stream_back(devices):
    state = cygrad.get_rng_state()
    with pytest.raises(KeyError), cygrad.random.fork_rng(devices):
        cygrad.manual_seed(9)
        raise KeyError
    assert cygrad.get_rng_state().equal(state)


@pytest.mark.parametrize("inplace", [False, True])
def test_dropout_scales_values_and_gradients_alike(inplace):
    x = cygrad.ones(COUNT, requires_grad=True)
    output = F.dropout(x * 1, 0.75, inplace=inplace)
    output.sum().backward()
    assert fits(output.tolist(), {0: 0.75, 4: 0.25})
    assert x.grad.equal(output)


def test_dropout_at_its_limits():
    x = cygrad.ones(4)
    assert F.dropout(x, 0) is x
    assert F.dropout(x, training=False) is x
    assert F.dropout(x, 1).tolist() == F.alpha_dropout(x, 1, True).tolist() == [0] * 4


@pytest.mark.parametrize(
    ("function", "shape"),
    [
        (F.dropout1d, (400, 4)),
        (F.dropout1d, (20, 20, 4)),
        (F.dropout2d, (20, 20, 2, 2)),
        (F.dropout3d, (400, 1, 2, 2)),
    ],
)
def test_channels_drop_whole(function, shape):
    sums = function(cygrad.ones(shape)).view(400, 4).sum(1)
    assert fits(sums.tolist(), {0: 0.5, 8: 0.5})


def test_alpha_dropout_keeps_mean_and_variance():
    output = F.alpha_dropout(cygrad.randn(COUNT), 0.3, True)
    assert (output.mean().item(), output.var().item()) == pytest.approx((0, 1), abs=0.04)


def test_rrelu_draws_its_slopes():
    x = cygrad.full((COUNT,), -1.0, requires_grad=True)
    output = F.rrelu(x, 0.25, 0.75, training=True)
    output.sum().backward()
    assert x.grad.equal(-output)
    assert stats.kstest(x.grad.numpy(), stats.uniform(0.25, 0.5).cdf).pvalue > UNLIKELY
    assert F.rrelu(cygrad.tensor([-1.0, 1.0]), 0.25, 0.75).tolist() == [-0.5, 1]


def test_hard_gumbel_softmax_has_the_soft_gradient():
    logits = cygrad.tensor([1.0, 3.0]).log().repeat(COUNT, 1).requires_grad_()
    with cygrad.random.fork_rng():
        soft = F.gumbel_softmax(logits)
    hard = F.gumbel_softmax(logits, hard=True)
    assert fits(list(map(tuple, hard.tolist())), {(1, 0): 0.25, (0, 1): 0.75})
    first, second = (cygrad.autograd.grad(each[:, 0].sum(), logits)[0] for each in (soft, hard))
    assert first.equal(second)
    assert first.any()


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda x: (x * 2).bernoulli(), r"in \[0, 1\]"),
        (lambda x: (x * 0).multinomial(1), "sum of probabilities"),
        (lambda x: (x / 0).multinomial(1), "inf"),
        (lambda x: x.multinomial(4), "without replacement"),
        (lambda x: cygrad.normal(x, -x), "std >= 0"),
        (lambda x: cygrad.poisson(-x), "poisson"),
        (lambda x: x.byte().random_(257), "does not fit"),
        (lambda x: x.exponential_(0), "lambda > 0"),
        (lambda x: cygrad.randperm(300, dtype=cygrad.uint8), "cannot hold"),
        (lambda x: cygrad.dropout(x, 2, True), "between 0 and 1"),
    ],
)
def test_bad_arguments(call, words):
    with pytest.raises(RuntimeError, match=words):
        call(cygrad.ones(3))


def test_uniform_never_rounds_up_to_its_end():
    assert cygrad.empty(COUNT, dtype=cygrad.half).uniform_(100, 101).max() < 101


UNDER_VMAP = {name: draw for name, (draw, _) in (CONTINUOUS | DISCRETE).items()} | {
    "dropout": lambda x: F.dropout(x + 1),
    "alpha_dropout": lambda x: F.alpha_dropout(x, 0.5, True),
    "rrelu": lambda x: F.rrelu(x - 1, training=True),
    "gumbel_softmax": F.gumbel_softmax,
    "randperm": lambda x: cygrad.randperm(len(x)),
    "randint": lambda x: cygrad.randint(3 << 60, x.shape),
    "rand_like": lambda x: cygrad.rand_like(cygrad.empty(5, 10).T),
    "without replacement": lambda x: (x + 1).multinomial(9),
}


@pytest.mark.parametrize("name", UNDER_VMAP)
def test_randomness_under_vmap(name):
    def batch(randomness):
        return cygrad.func.vmap(UNDER_VMAP[name], randomness=randomness)(cygrad.zeros(2, 50))

    assert cygrad.equal(*batch("same"))
    assert not cygrad.equal(*batch("different"))
    with pytest.raises(RuntimeError, match="randomness"):
        batch("error")


EVERY_SAMPLER = UNDER_VMAP | {
    "bernoulli_ of a tensor": lambda x: x.clone().bernoulli_(x[:1] + 0.4),
    "channels": lambda x: F.dropout1d(x.view(-1, 2) + 1),
    "gamma": lambda x: cygrad.distributions.Gamma(x + 2, 1, validate_args=False).sample(),
    "long permutation": lambda x: cygrad.randperm(2000 + len(x)),
    "one category": lambda x: (x.view(-1, 5) + 1).multinomial(1),
    "rows without replacement": lambda x: (x.view(-1, 5) + 1).multinomial(2),
}


@pytest.mark.parametrize("name", [*EVERY_SAMPLER, "widest"])
def test_a_sampler_reads_nothing_and_replays_with_its_generator(name):
    draw = EVERY_SAMPLER.get(name, lambda x: cygrad.randint(-(2**62), 2**63, x.shape))
    x = cygrad.zeros(50)
    with Recording() as recording:
        first = draw(x.clone())
    assert not recording.reads
    x.uniform_(0, 0.5)
    state = cygrad.get_rng_state()
    (replayed,) = recording.replay([first])
    after = cygrad.get_rng_state()
    cygrad.set_rng_state(state)
    assert replayed.equal(draw(x.clone()))
    assert cygrad.get_rng_state().equal(after)
    assert not replayed.equal(first)


def test_a_replay_checks_the_new_values():
    x = cygrad.full((3,), 0.5)
    recordings = []
    for draw in (x.bernoulli, lambda: cygrad.normal(0, x), lambda: x.multinomial(1)):
        with Recording() as recording:
            draw()
        recordings.append(recording)
    x[1] = -1
    for recording, words in zip(recordings, ("probability", "std", "element < 0"), strict=True):
        with pytest.raises(RuntimeError, match=words):
            recording.replay([])


@pytest.mark.parametrize("name", EVERY_SAMPLER)
def test_pieces_give_the_numbers_of_the_whole(name, monkeypatch):
    x, results = cygrad.rand(5000) / 2, []
    for size in (pieces.PIECE, 1024):
        monkeypatch.setattr(pieces, "PIECE", size)
        cygrad.manual_seed(1)
        results.append(EVERY_SAMPLER[name](x.clone()))
    assert cygrad.equal(*results)


def test_pieces_follow_any_layout(monkeypatch):
    chances = cygrad.rand(7, 1, 401)
    turned = cygrad.empty(401, 7, 6).permute(1, 2, 0)[:, ::2]
    expected = turned.bernoulli_(chances, generator=cygrad.Generator()).clone()
    monkeypatch.setattr(pieces, "PIECE", 1024)
    turned.zero_()
    assert turned.bernoulli_(chances, generator=cygrad.Generator()).equal(expected)
    turned.copy_(chances)
    assert turned.bernoulli_(turned[:, :1], generator=cygrad.Generator()).equal(expected)
    with pytest.raises(RuntimeError, match="single memory location"):
        cygrad.zeros(1024).expand(3, 1024).uniform_()
    x = cygrad.ones(3000, requires_grad=True)
    assert not cygrad.autograd.grad((x * 2).normal_().sum(), x)[0].any()


def test_multinomial_never_draws_a_weight_of_zero():
    weights = cygrad.tensor([[0.0, 1e-300, 0.0, 1e300, 0.0]] * 200, dtype=cygrad.float64)
    assert cygrad.multinomial(weights, 2).tolist() == [[3, 1]] * 200
    assert set(cygrad.multinomial(weights, 50, True).flatten().tolist()) == {3}
    with pytest.raises(RuntimeError, match="too few"):
        cygrad.multinomial(weights, 3)


@pytest.mark.parametrize("scramble", [False, True])
def test_sobol_points_are_stratified_and_can_be_skipped(scramble):
    engine = SobolEngine(5, scramble, seed=3)
    points = engine.draw_base2(6, dtype=cygrad.float64)
    assert (points * 64).long().sort(0).values.equal(cygrad.arange(64)[:, None].expand(64, 5))
    assert len(((points[:, :2] * 8).long() @ cygrad.tensor([8, 1])).unique()) == 64
    assert bool(points[0].any()) is scramble
    assert engine.reset().fast_forward(9).draw(3, dtype=cygrad.float64).equal(points[9:12])
    with pytest.raises(ValueError, match="no power of 2"):
        engine.draw_base2(1)


@pytest.mark.parametrize("method", ["draw", "draw_base2", "fast_forward"])
@pytest.mark.parametrize("count", [-1, 2**31, 2**63 - 1, np.int64(2**62)])
def test_sobol_refuses_more_points_than_the_sequence_has(method, count):
    engine = SobolEngine(2)
    with pytest.raises(ValueError, match=str(count)):
        getattr(engine, method)(count)
    assert engine.draw(2).tolist() == [[0, 0], [0.5, 0.5]]
