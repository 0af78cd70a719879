"""Training over TCP matches one process, and a job that loses a rank or a link ends."""

import shlex
import signal
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import cygrad as torch
from tests.distributed.launch import launch, results, run_checks

from . import hosts
from .hosts import HOSTS

TIMEOUT = 5
GRACE = 10  # For processes to stop on a busy machine.


@pytest.fixture(scope="module", autouse=True)
def network(tmp_path_factory):
    # The first process of a namespace would otherwise ignore it.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    hosts.build(tmp_path_factory.mktemp("network"))


@pytest.fixture(params=[hosts.mpich, hosts.open_mpi], ids=["MPICH", "Open MPI"])
def on(request):
    return request.param


@pytest.fixture(scope="module")
def alone(tmp_path_factory):
    folder = tmp_path_factory.mktemp("alone")
    results(None, "training.py", folder, 5, TIMEOUT)
    return np.load(folder / "weights0.npy")


@pytest.mark.parametrize("places", [HOSTS, ("host0", "host0", "host1", "host1")], ids=" ".join)
def test_training_matches_one_process(on, places, alone, tmp_path):
    before = {host: hosts.bytes_sent(host) for host in places}
    found = results(len(places), "training.py", tmp_path, 5, 120, launcher=on(places))
    assert sorted(each["host"] for each in found) == list(places)
    assert [each["neighbours"] for each in found] == [places.count(each) for each in places]
    assert {each["library"] for each in found} == {"MPICH" if on is hosts.mpich else "Open MPI"}
    first, *others = (np.load(path) for path in tmp_path.glob("weights*.npy"))
    assert [np.array_equal(first, each) for each in others] == [True] * (len(places) - 1)
    np.testing.assert_allclose(first, alone, rtol=0, atol=1e-10)
    for host, sent in before.items():
        assert hosts.bytes_sent(host) - sent > 5 * alone.nbytes


@pytest.mark.parametrize("program", ["collectives.py", "gradients.py", "pieces.py"])
def test_the_checks_of_one_machine(on, program, tmp_path):
    run_checks(2, program, tmp_path, launcher=on(HOSTS[:2]), RANKS_PER_HOST="1")


@pytest.mark.parametrize("fate", ["raises", "exits", "is killed"])
def test_a_lost_rank_ends_the_job(on, fate, tmp_path):
    status, output = launch(2, "failing.py", tmp_path, shlex.quote(fate), launcher=on(HOSTS[:2]))
    assert status != 0 and "after 120 s" not in output, output
    assert torch.load(tmp_path / "state.pt")["step"] == 3
    assert not list(tmp_path.glob("*.json"))


def wait_until(condition, seconds):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, f"still waiting after {seconds} s"
        time.sleep(0.1)


def test_a_cut_link_ends_the_job(on, tmp_path):
    # Open MPI's launcher outlives the ranks until TCP gives up on its daemon beyond the cut.
    lingering = hosts.TCP_PATIENCE if on is hosts.open_mpi else 0
    with ThreadPoolExecutor(1) as pool:
        job = pool.submit(launch, 3, "training.py", tmp_path, 10**9, TIMEOUT, launcher=on(HOSTS))
        wait_until(lambda: job.done() or (tmp_path / "under way").exists(), 120)
        assert hosts.running(sys.executable) == 3, job.result()[1]
        with hosts.cut("host2"):
            wait_until(lambda: not hosts.running(sys.executable), TIMEOUT + GRACE)
            status, output = job.result(lingering + GRACE)
    assert status != 0 and f"timed out after {TIMEOUT} s" in output, output


def test_open_mpi_takes_two_gibibytes(tmp_path):
    found = run_checks(2, "huge.py", tmp_path, launcher=hosts.open_mpi(HOSTS[:1] * 2))
    assert list(found.values()) == [[1, 2, 3, 4, 5]] * 3
