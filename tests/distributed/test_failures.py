"""A job that loses a rank ends with an error, and can be resumed."""

import pytest

import cygrad as torch

from .launch import launch, results


@pytest.mark.parametrize(
    ("fate", "message"),
    [
        ("raises", "KeyError: 'planted'"),
        ("raises before starting", "KeyError: 'planted'"),
        ("is killed beside a busy rank", "signaled with Killed"),
        ("exits", "because rank 1 has exited"),
        ("exits before a send", "recv from rank 1 cannot finish"),
        ("exits before a recv", "send to rank 1 cannot finish"),
        ("stalls", "barrier timed out after 0.5 s"),
        ("never starts", "_wait_for_every_rank_to_start"),
        ("no mpi4py", "cygrad[mpi]"),
    ],
)
def test_the_job_fails(fate, message, tmp_path):
    status, output = launch(2, "failing.py", tmp_path, fate)
    assert status != 0 and message in output, output
    assert not list(tmp_path.glob("*.json"))
    assert "Timeout (0:02:00)" not in output and "after 120 s" not in output, output


def test_a_rank_that_skips_its_exit_handlers(tmp_path):
    status, output = launch(2, "failing.py", tmp_path, "vanishes")
    assert status != 0 and not list(tmp_path.glob("*.json")), output
    assert torch.load(tmp_path / "state.pt")["step"] == 3


def test_another_launcher_is_refused(tmp_path):
    status, output = launch(None, "failing.py", tmp_path, "none", WORLD_SIZE="2", RANK="0")
    assert status != 0 and "2 processes were started" in output, output


def test_resuming_after_a_killed_rank(tmp_path):
    (unbroken := tmp_path / "unbroken").mkdir()
    expected = results(2, "failing.py", unbroken, "none")[0]["weights"]
    status, output = launch(2, "failing.py", tmp_path, "is killed")
    assert status != 0 and not list(tmp_path.glob("*.json")), output
    assert results(2, "failing.py", tmp_path, "none") == [{"first": 3, "weights": expected}] * 2


def test_the_same_script_runs_alone(tmp_path):
    assert results(None, "failing.py", tmp_path, "no mpi4py")[0]["first"] == 0
