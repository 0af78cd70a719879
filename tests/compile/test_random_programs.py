"""Compiled, a random stateful program shows its user just what it shows eagerly."""

import pytest

import cygrad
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
