import pytest

import cygrad

pytest.importorskip("matplotlib")
from examples import beam_topology


@pytest.fixture(autouse=True)
def double_precision():
    cygrad.set_default_dtype(cygrad.float64)
    yield
    cygrad.set_default_dtype(cygrad.float32)


def test_a_solid_beam_bends_as_theory_says():
    slenderness = 10
    bending, shear = 4 * slenderness**3, 2.4 * (1 + beam_topology.POISSON) * slenderness
    found = beam_topology.Beam(80, 8).compliance(cygrad.ones(640))
    assert found.item() == pytest.approx(bending + shear, rel=0.02)


def test_the_design_stiffens_at_the_same_volume():
    densities, history = beam_topology.optimise(30, 10, 15)
    assert history[-1] < history[0] / 2
    assert densities.mean().item() == pytest.approx(beam_topology.VOLUME, abs=1e-3)
