import os
from concurrent.futures import ThreadPoolExecutor

import pytest

import cygrad


def test_thread_count_is_kept():
    cygrad.set_num_threads(5)
    assert cygrad.get_num_threads() == 5


@pytest.mark.parametrize("count", [0, -1, 2**70, 1.5, None, True])
def test_bad_thread_count_is_refused(count):
    with pytest.raises(RuntimeError, match="set_num_threads expects"):
        cygrad.set_num_threads(count)
    assert cygrad.get_num_threads() == 3


@pytest.mark.skipif(not hasattr(os, "sched_getaffinity"), reason="needs CPU affinity")
@pytest.mark.parametrize(("variable", "expected"), [("7", 7), ("4,2", 4), ("", 0), ("many", 0)])
def test_default_thread_count(run_python, variable, expected):
    process = run_python("print(cygrad.get_num_threads())", OMP_NUM_THREADS=variable)
    assert int(process.stdout) == (expected or len(os.sched_getaffinity(0)))


def test_python_threads_may_call_at_once():
    def work(value):
        x = cygrad.full((600, 600), float(value), dtype=cygrad.float64)
        return {((x + 1) @ x[:, :40]).sum().item() for _ in range(20)}

    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(work, range(8)))
    assert results == [{(value + 1) * value * 600 * 600 * 40} for value in range(8)]


def test_forked_child_can_compute_while_the_pool_was_busy(run_python):
    process = run_python("""
        import os, signal, threading
        cygrad.set_num_threads(3)
        x = cygrad.ones(1 << 21)
        done = threading.Event()

        def keep_busy():
            while not done.is_set():
                x + x

        thread = threading.Thread(target=keep_busy)
        thread.start()
        for _ in range(10):
            if os.fork() == 0:
                signal.alarm(60)
                os._exit((x + x).sum().item() != 1 << 22)
            print(os.wait()[1])
        done.set()
        thread.join()
    """)
    assert process.stdout.split() == ["0"] * 10, process.stderr


@pytest.mark.skipif(not os.access("/proc/self/task", os.R_OK), reason="needs /proc")
def test_workers_start_on_first_use_and_sleep_when_idle(run_python):
    process = run_python("""
        import os, pathlib, time
        before = set(os.listdir("/proc/self/task"))
        cygrad.set_num_threads(3)
        (cygrad.ones(1 << 22) + 1).numpy()
        workers = set(os.listdir("/proc/self/task")) - before

        def states():
            paths = [pathlib.Path("/proc/self/task", worker, "stat") for worker in workers]
            return [path.read_text().rpartition(")")[2].split()[0] for path in paths]

        while "R" in states():
            time.sleep(0.01)
        print(*states())
    """)
    assert process.stdout.split() == ["S", "S"], process.stderr
