"""Subclasses that reach into a distribution's private state, as libraries do."""

import copy
import pickle

import cygrad
from cygrad import distributions, nn


class Prior(distributions.Normal, nn.Module):
    def __init__(self):
        nn.Module.__init__(self)
        distributions.Normal.__init__(self, 1.0, 2.0)


def test_a_distribution_that_is_a_module_can_be_copied():
    for twin in copy.copy(Prior()), copy.deepcopy(Prior()), pickle.loads(pickle.dumps(Prior())):
        assert (twin.variance.item(), twin.training) == (4, True)


def test_distributions_follow_their_private_state():
    class Reshaped(distributions.MultivariateNormal):
        event_shape = (2, 2)

    given = cygrad.zeros(4), cygrad.eye(4)
    assert Reshaped(*given).entropy() == distributions.MultivariateNormal(*given).entropy()
    beta = distributions.Beta(1.0, 1.0)
    beta._dirichlet.concentration = cygrad.tensor([3.0, 1.0])
    assert (beta.concentration1.item(), beta.mean.item()) == (3, 0.75)
