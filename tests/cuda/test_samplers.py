"""The samplers and the generators' states, through the public functions on a GPU."""

import pytest

import cygrad
import cygrad.nn.functional as F

pytestmark = pytest.mark.usefixtures("gpu")


def test_a_state_resumes_the_stream():
    cygrad.rand(3, device="cuda")
    state = cygrad.cuda.get_rng_state()
    with cygrad.random.fork_rng([0]):
        expected = cygrad.rand(5, device="cuda").tolist()
    assert cygrad.rand(5, device="cuda").tolist() == expected
    assert cygrad.rand(5, device="cuda").tolist() != expected
    cygrad.cuda.set_rng_state(state)
    assert cygrad.rand(5, device="cuda").tolist() == expected
    with pytest.raises(RuntimeError, match="not the state"):
        cygrad.set_rng_state(state)


@pytest.mark.parametrize(
    ("draw", "outcomes"),
    [
        (F.dropout, {0, 2}),
        (lambda x: x.bernoulli_(), {0, 1}),
        (lambda x: x[:3].multinomial(99, True), {0, 1, 2}),
        (lambda x: cygrad.binomial(x, x / 2), {0, 1}),
        (lambda x: cygrad.randperm(5, device=x.device), {0, 1, 2, 3, 4}),
    ],
)
def test_draws_stay_on_the_device(draw, outcomes):
    drawn = draw(cygrad.cuda.FloatTensor(99).fill_(1))
    assert drawn.is_cuda
    assert set(drawn.tolist()) == outcomes
