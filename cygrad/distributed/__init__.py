"""Processes that compute together, started by `mpiexec`. See docs/cluster.md."""

# ruff: noqa: F403

from cygrad._namespaces import export_all as _export_all
from cygrad.distributed import _job, _launch
from cygrad.distributed._collectives import *
from cygrad.distributed._groups import *
from cygrad.distributed._messages import *
from cygrad.distributed._objects import *
from cygrad.distributed._reductions import ReduceOp as ReduceOp
from cygrad.distributed._work import DistBackendError as DistBackendError
from cygrad.distributed._work import DistError as DistError
from cygrad.distributed._work import Work as Work

_export_all(globals())
_job.guard_the_start()
# Scripts read LOCAL_RANK and its kin before they call `init_process_group`.
_launch.publish(**_launch.announced())
