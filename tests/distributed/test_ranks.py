"""Collectives and gradients on real ranks. One launch runs all the checks of a program."""

from pathlib import Path

import pytest

from cygrad.distributed import _launch

from .launch import launch, run_checks


@pytest.mark.parametrize("ranks", [2, 3])
def test_collectives(ranks, tmp_path):
    assert run_checks(ranks, "collectives.py", tmp_path)["check_environment"] == ranks


def test_collectives_alone_without_mpi4py(tmp_path):
    found = run_checks(None, "collectives.py", tmp_path, WITHOUT_MPI4PY="1")
    assert found["check_environment"] == 1


@pytest.mark.parametrize("ranks", [2, 3])
def test_gradients_are_right_and_bit_identical(ranks, tmp_path):
    assert run_checks(ranks, "gradients.py", tmp_path)["check_training_matches_one_process"]


@pytest.mark.parametrize(
    ("everyones", "share"),
    [
        ([range(8)], 8),
        ([range(8)] * 3, 2),
        ([range(9)] * 3, 3),
        ([range(2)] * 3, 1),
        ([range(4), range(4, 8)], 4),
        ([range(4), range(4), range(4, 8)], 2),
    ],
)
def test_share_of_cores(everyones, share):
    assert _launch.fair_share(everyones[0], everyones) == share


def test_the_example_learns():
    status, output = launch(2, Path(__file__).parents[2] / "examples" / "train_distributed.py")
    assert status == 0 and "after training on 2 rank(s)" in output, output


def test_more_bytes_than_mpi_takes_at_once(tmp_path):
    run_checks(3, "pieces.py", tmp_path)
