"""Compiled, a random stateful program shows its user just what it shows eagerly."""

import numpy as np
import pytest

import cygrad
from cygrad._compile import queueing
from tests.compile.random_programs import Run, source_of


@pytest.mark.parametrize("first", range(0, 400, 20))
def test_compiled_equals_eager(first):
    reports = []
    for seed in range(first, first + 20):
        run = Run(seed, cygrad.compile)
        found = run.everything_seen()
        reports.append(cygrad.compiler.explain(run.step))
        wanted = Run(seed, cygrad.compiler.disable).everything_seen()
        for place, pair in enumerate(zip(found, wanted, strict=False)):
            assert pair[0] == pair[1], f"seed {seed}, thing {place}:\n{source_of(seed)}"
        assert len(found) == len(wanted)
    assert sum(each.share for each in reports) > 0.7 * len(reports)
    assert sum(each.backward_share for each in reports) > 0.2 * len(reports)


@pytest.mark.parametrize("first", range(0, 60, 6))
def test_compiled_equals_eager_on_large_tensors(first):
    launches, passes = queueing.counts()
    for seed in range(first, first + 6):
        found, wanted = (
            Run(seed, wrap, width=11_000).everything_seen(calls=2, steady_calls=0)
            for wrap in (cygrad.compile, cygrad.compiler.disable)
        )
        for pair in zip(found, wanted, strict=True):
            assert are_close(*pair), f"seed {seed}:\n{source_of(seed)}"
    assert queueing.counts()[0] - launches > 1.5 * (queueing.counts()[1] - passes)


def are_close(found, wanted):
    if not (isinstance(found, tuple) and isinstance(found[-1], bytes)):
        return found == wanted
    values = [np.frombuffer(each[-1]) for each in (found, wanted)]
    scale = np.abs(values[1]).max()
    return found[:-1] == wanted[:-1] and np.allclose(*values, 1e-8, 1e-9 * scale + 1e-12)
