import re

import pytest

import cygrad
from cygrad.testing import check_ops

from .conftest import TABLES

# Each wrong entry of checked.yaml, and the words of the check that must find it.
FAULTS = {
    "wrong_factor": "first and second order",
    "wrong_conjugate": "complex128",
    "wrong_far_branch": "gives 1, and finite differences give 2",
    "wrong_second_order": "first and second order",
    "wrong_tangent": "tangents match",
    "wrong_batch": "vmap matches",
    "wrong_optional": "bias=x(",
    "wrong_flag": "negate=True",
    "wrong_everywhere": "no inputs were found that suit it; give it 'samples'",
}


def reports_on(module):
    with pytest.raises(AssertionError) as caught:
        check_ops(module)
    pattern = rf"^{re.escape(module.__file__)}:(\d+): in entry '(\w+)': (.*(?:\n(?: .*)?$)*)"
    return {
        name: (int(line), text) for line, name, text in re.findall(pattern, str(caught.value), re.M)
    }


def test_a_right_table_passes_whatever_the_mode_and_keeps_the_random_state(ops):
    state = cygrad.get_rng_state()
    with cygrad.inference_mode():
        check_ops(ops)
    assert cygrad.equal(cygrad.get_rng_state(), state)


def test_each_wrong_entry_is_found_and_samples_are_chosen_for_the_right_ones():
    reports = reports_on(cygrad.load_ops(TABLES / "checked.yaml"))
    assert reports.keys() == FAULTS.keys(), reports
    lines = (TABLES / "checked.yaml").read_text().splitlines()
    for name, (line, text) in reports.items():
        assert FAULTS[name] in text
        assert lines[line - 1].startswith(f"- name: {name}(")


def test_odd_names_and_text_are_checked_too(odd):
    reports = reports_on(odd)
    assert reports.keys() == {"fibs"}, reports


def test_an_argument_that_cannot_be_guessed_asks_for_samples(load):
    entry = (
        "- name: cast(Tensor self, dtype to) -> Tensor\n  composite: self.to(to).to(self.dtype)\n"
    )
    assert "samples: {calls" in reports_on(load(entry))["cast"][1]
    check_ops(load(entry + '  samples: {calls: ["x(2), float64"]}\n'))


@pytest.mark.parametrize("wrong", [cygrad, "ops.yaml", None])
def test_only_a_loaded_table_is_taken(wrong):
    with pytest.raises(TypeError, match="load_ops"):
        check_ops(wrong)
