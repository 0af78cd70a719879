"""Runs the plans of many modules on all cores, and reports on each as it finishes."""

import os
import threading
from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field

from .errors import BuildError
from .plan import Chain, Plan
from .steps import Outcome, Step


@dataclass
class _Module:
    plan: Plan
    chains_left: int
    outcomes: list[Outcome] = field(default_factory=list)
    errors: list[str] = field(default_factory=list)

    def run(self, steps: Iterable[Step]) -> None:
        try:
            for step in steps:
                if outcome := step.run():
                    self.outcomes.append(outcome)
        except BuildError as error:
            self.errors.append(str(error))


def run_plans(plans: Sequence[Plan], *, quiet: bool = False) -> list[str]:
    """Build all that can be built, and return the names of the modules that needed work."""
    modules = [_Module(plan, len(plan.chains)) for plan in plans]
    finished: list[_Module] = []
    mutex = threading.Lock()

    def work(module: _Module, chain: Chain) -> None:
        module.run(chain.steps)
        with mutex:
            module.chains_left -= 1
            if module.chains_left:
                return
        if not module.errors:
            module.run([module.plan.link])
        with mutex:
            finished.append(module)
            if not quiet:
                _report(module, f"[{len(finished)}/{len(modules)}]")

    jobs = [(module, chain) for module in modules for chain in module.plan.chains]
    jobs.sort(key=lambda job: job[1].expected_seconds(), reverse=True)
    pool = ThreadPoolExecutor(_core_count())
    try:
        for future in [pool.submit(work, *job) for job in jobs]:
            future.result()
    finally:
        pool.shutdown(cancel_futures=True)  # After Ctrl-C, start nothing more.

    if failed := [module for module in modules if module.errors]:
        details = [f"{m.plan.name}:\n{error}\n" for m in failed for error in m.errors]
        names = ", ".join(module.plan.name for module in failed)
        raise BuildError("\n".join([*details, f"failed to build {names}"]))
    return [module.plan.name for module in modules if module.outcomes]


def _report(module: _Module, position: str) -> None:
    if module.errors:
        print(f"{position} {module.plan.name} FAILED", flush=True)
    elif module.outcomes:
        seconds = sum(outcome.seconds for outcome in module.outcomes)
        warnings = [outcome.warnings for outcome in module.outcomes if outcome.warnings]
        print(f"{position} {module.plan.name} ({seconds:.1f} s)", *warnings, sep="\n", flush=True)


def _core_count() -> int:
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1
