"""The built-in table passes the checks that `cygrad.testing` derives from each entry."""

import os

import pytest

import cygrad
from cygrad.testing._entries import built_in_entries
from cygrad.testing._suite import CHECKS

pytestmark = pytest.mark.filterwarnings("ignore:.*degrees of freedom")
DEVICE = os.environ.get("CYGRAD_TEST_DEVICE", "cpu")
# The operators that `vmap` runs once for each element of the batch.
LOOPED = {"histc", "_even_edges", "_drawn_on_host"}


@pytest.mark.parametrize(
    ("entry", "check"),
    [
        pytest.param(entry, check, id=f"{entry.full_name}-{check.name}")
        for entry in built_in_entries()
        if entry.calls != []  # Such an entry has tests of its own.
        for check in CHECKS
        if check.applies_to(entry)
    ],
)
def test_entry(entry, check):
    check.run(entry, cygrad.device(DEVICE))


def test_the_operators_that_vmap_loops_over_are_the_listed_ones():
    assert {each.name for each in built_in_entries() if each.declaration.batch == "loop"} == LOOPED
