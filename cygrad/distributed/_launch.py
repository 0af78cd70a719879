"""What a launcher tells a process through its environment, and the process's share of the cores."""

import ctypes
import os
import signal
from collections import Counter
from collections.abc import Collection, Sequence
from pathlib import Path

from threadpoolctl import threadpool_limits

import cygrad

# Under PyTorch's names: the variables of MPICH and its kin, of Open MPI, and of Slurm.
_SOURCES = {
    "RANK": ("PMI_RANK", "OMPI_COMM_WORLD_RANK", "PMIX_RANK"),
    "WORLD_SIZE": ("PMI_SIZE", "OMPI_COMM_WORLD_SIZE", "SLURM_STEP_NUM_TASKS"),
    "LOCAL_RANK": ("MPI_LOCALRANKID", "OMPI_COMM_WORLD_LOCAL_RANK", "SLURM_LOCALID"),
    "LOCAL_WORLD_SIZE": ("MPI_LOCALNRANKS", "OMPI_COMM_WORLD_LOCAL_SIZE"),
}
_SIGNS = (*_SOURCES["RANK"], "PMI_PORT", "PMI_FD", "PALS_RANKID", "SLURM_STEP_NUM_TASKS")
_BLAS_THREADS = ("OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS")


def is_launched() -> bool:
    return any(name in os.environ for name in _SIGNS)


def announced() -> dict[str, int]:
    """What the launcher says of this process's place, before MPI has started."""
    found = {}
    for name, sources in _SOURCES.items() if is_launched() else ():
        values = [os.environ[each] for each in sources if os.environ.get(each, "").isdecimal()]
        if values:
            found[name] = int(values[0])
    return found


def expected_size() -> int | None:
    """How many processes were started, if any launcher has said so, be it not MPI's."""
    other = os.environ.get("WORLD_SIZE", "")
    return announced().get("WORLD_SIZE", int(other) if other.isdecimal() else None)


def publish(**place: int) -> None:
    os.environ.update({name: str(value) for name, value in place.items()})


def fail_when_told_to_quit() -> None:
    """Make `mpiexec.gforker` report a lost rank, for it counts a death by signal as status 0.

    It interrupts the other ranks, and a second later sends SIGQUIT to those that are too busy to
    run Python's handler. With C's `_exit` as the handler, the signal's number is their status.
    """
    try:
        launcher = Path(f"/proc/{os.getppid()}/comm").read_bytes()
    except OSError:
        return
    if launcher == b"mpiexec.gforker\n" and not callable(signal.getsignal(signal.SIGQUIT)):
        libc = ctypes.CDLL(None)
        libc.signal(signal.SIGQUIT, libc._exit)


def usable_cores() -> set[int]:
    if hasattr(os, "sched_getaffinity"):
        return os.sched_getaffinity(0)
    return set(range(os.cpu_count() or 1))


def fair_share(own: Collection[int], everyones: Sequence[Collection[int]]) -> int:
    """The threads for one rank, where each core is divided among the ranks that may run on it."""
    users = Counter(core for cores in everyones for core in cores)
    return max(1, int(sum(1 / users[core] for core in own) + 1e-6))


def share_cores(everyones: Sequence[Collection[int]]) -> None:
    """Hold cygrad's pool and BLAS to this rank's share, unless the user has chosen a number."""
    own = usable_cores()
    share = fair_share(own, everyones)
    if share == len(own) or os.environ.get("OMP_NUM_THREADS"):
        return
    if cygrad.get_num_threads() == len(own):
        cygrad.set_num_threads(share)
    os.environ["OMP_NUM_THREADS"] = str(share)  # For libraries that load later, such as SciPy's.
    if not any(map(os.environ.get, _BLAS_THREADS)):
        threadpool_limits(share)
