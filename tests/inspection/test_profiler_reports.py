"""The profiler's schedule, table, trace and arguments."""

import gzip
import json
import re
import threading

import pytest

import cygrad as torch
from cygrad.profiler import (
    ProfilerAction,
    ProfilerActivity,
    profile,
    record_function,
    schedule,
    tensorboard_trace_handler,
)

ODD_NAME = 'a "block"\\ {0}\n</script>'


@pytest.fixture(scope="module")
def profiler():
    x = torch.ones(512, requires_grad=True)
    with profile(record_shapes=True, profile_memory=True) as found:
        with record_function(ODD_NAME, "epoch 1"):
            y = x.sin().sin().sin() + torch.ones(1, 512)
        y.sum().backward()
    return found


def rows_of(table):
    _, titles, body, _ = re.split(r"^-[- ]+\n", table, flags=re.MULTILINE)
    titles, *rows = (re.split(r"  +", line) for line in (titles + body).splitlines())
    return [dict(zip(titles, row, strict=True)) for row in rows]


def test_the_table_is_sorted_and_says_what_it_leaves_out(profiler):
    averages = profiler.key_averages()
    table = averages.table(sort_by="self_cpu_memory_usage", row_limit=2)
    first, second = rows_of(table)
    assert first["Self CPU Mem"] == "6.0 KiB" and second["Self CPU Mem"] == "2.0 KiB"
    assert (first["Name"], first["# of Calls"]) == ("aten::sin", "3")
    assert f"{len(averages) - 2} more rows not shown" in table
    assert "CUDA" not in table and "Input Shapes" not in table

    rows = rows_of(averages.table("self_cpu_time_total", -1, time_unit="us"))
    times = [float(row["Self CPU"].removesuffix("us")) for row in rows]
    assert times == sorted(times, reverse=True)
    assert sum(times) == pytest.approx(averages.self_cpu_time_total)
    assert sum(float(row["Self CPU %"][:-1]) for row in rows) == pytest.approx(100, abs=0.2)


def test_the_options_of_the_table(profiler):
    rows = rows_of(profiler.key_averages(group_by_input_shape=True).table("count"))
    assert (rows[0]["Name"], rows[0]["Input Shapes"]) == ("aten::sin", "[[512]]")
    table = profiler.events().table(top_level_events_only=True, header="Title")
    names = [row["Name"] for row in rows_of(table)]
    assert table.startswith("Title\n") and "aten::sin" not in names
    assert names[0] == ODD_NAME.replace("\n", "\\n")
    narrow = rows_of(profiler.events().table(max_name_column_width=9, max_shapes_column_width=5))
    assert max(len(row["Name"]) for row in narrow) == 9
    assert max(len(row["Input Shapes"]) for row in narrow) == 5


def test_an_empty_profile_has_a_table_and_a_trace(tmp_path):
    with profile() as empty:
        pass
    assert rows_of(str(empty.key_averages())) == []
    empty.export_chrome_trace(tmp_path / "trace.json")
    assert len(json.loads((tmp_path / "trace.json").read_text())["traceEvents"]) == 1


@pytest.mark.parametrize(("name", "read"), [("t.json", bytes), ("t.json.gz", gzip.decompress)])
def test_the_trace_holds_every_event(profiler, tmp_path, name, read):
    profiler.export_chrome_trace(str(tmp_path / name))
    entries = json.loads(read((tmp_path / name).read_bytes()))["traceEvents"]
    spans = [entry for entry in entries if entry["ph"] == "X"]
    assert [(span["name"], span["ts"], span["dur"], span["tid"]) for span in spans] == [
        (event.name, event.time_range.start, event.cpu_time_total, event.thread)
        for event in profiler.events()
        if event.name != "[memory]"
    ]
    assert (spans[0]["name"], spans[0]["cat"]) == (ODD_NAME, "user_annotation")
    assert spans[0]["args"]["Args"] == "epoch 1"
    assert spans[1]["args"] == {"Input Dims": [[512]], "CPU Mem": 2048}
    held = [entry["args"]["bytes"] for entry in entries if entry["ph"] == "C"]
    assert held[:3] == [2048, 4096, 6144]
    assert held[-1] == profiler.events().total_average().cpu_memory_usage
    names = [entry["args"]["name"] for entry in entries if entry["name"] == "thread_name"]
    assert names == [threading.current_thread().name]


def test_the_schedule():
    actions = schedule(wait=2, warmup=1, active=2, repeat=2, skip_first=1, skip_first_wait=1)
    assert [actions(step).value for step in range(13)] == [0, 1, 2, 3, 0, 0, 1, 2, 3, 0, 0, 0, 0]
    endless = schedule(wait=1, warmup=0, active=1)
    assert [endless(step).value for step in range(1000, 1004)] == [0, 3, 0, 3]


def run_steps(count, **options):
    cycles = []

    def report(profiler):
        steps = [event for event in profiler.events() if event.name == "ProfilerStep*"]
        sizes = [[child.input_shapes[0][0] for child in step.cpu_children] for step in steps]
        cycles.append((profiler.step_num, [step.trace_name for step in steps], sizes))

    inputs = [torch.ones(size) for size in range(count)]
    with profile(record_shapes=True, on_trace_ready=report, **options) as profiler:
        for x in inputs:
            x.sin()
            profiler.step()
    return cycles


def test_each_cycle_is_reported_with_its_own_steps():
    assert run_steps(8, schedule=schedule(wait=1, warmup=1, active=2, skip_first=1)) == [
        (5, ["ProfilerStep#3", "ProfilerStep#4"], [[3], [4]]),
        (8, ["ProfilerStep#7", "ProfilerStep#8"], [[7], []]),
    ]
    assert run_steps(3) == [(3, [], [])]


def test_cycles_can_accumulate_and_a_schedule_can_be_any_function():
    def odd(step):
        return ProfilerAction.RECORD if step % 2 else ProfilerAction.NONE

    cycles = run_steps(4, schedule=odd, acc_events=True)
    assert [sizes for _, _, sizes in cycles] == [[[1]], [[1], [3]]]


def test_a_handler_that_raises_leaves_nothing_recording():
    with pytest.raises(ZeroDivisionError), profile(on_trace_ready=lambda _: 1 / 0):
        pass
    assert run_steps(1) == [(1, [], [])]


def test_the_handler_writes_a_file_for_each_cycle(tmp_path):
    handler = tensorboard_trace_handler(tmp_path / "logs", "first", use_gzip=True)
    cycles = schedule(wait=0, warmup=1, active=1, repeat=2)
    with profile(schedule=cycles, on_trace_ready=handler) as profiler:
        for _ in range(6):
            profiler.step()
    files = sorted((tmp_path / "logs").glob("first.*.pt.trace.json.gz"))
    steps = [re.findall(rb"Step#(\d)", gzip.decompress(each.read_bytes())) for each in files]
    assert steps == [[b"1"], [b"3"]]


def test_the_older_spelling(tmp_path):
    old = torch.autograd.profiler
    with old.profile(record_shapes=True) as profiler, old.record_function("block"):
        assert "unfinished" in str(profiler)
        torch.ones(3).sin()
    assert [event.name for event in profiler.function_events] == [
        "block",
        "aten::ones",
        "aten::sin",
    ]
    assert profiler.key_averages(group_by_input_shape=True)[2].input_shapes == [[3]]
    assert profiler.self_cpu_time_total == pytest.approx(profiler.function_events[0].cpu_time_total)
    assert profiler.total_average().count == len(rows_of(str(profiler))) == 3
    profiler.export_chrome_trace(tmp_path / "trace.json")
    assert "aten::sin" in (tmp_path / "trace.json").read_text()
    with old.profile(enabled=False) as nothing, profile():
        assert nothing is None


def test_cuda_activity_is_refused_with_a_gpu_and_empty_without(monkeypatch):
    both = [ProfilerActivity.CPU, ProfilerActivity.CUDA]
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    with pytest.warns(UserWarning, match="no GPU"):
        assert profile(activities=both).activities == {ProfilerActivity.CPU}
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    with pytest.raises(NotImplementedError, match="synchronize"):
        profile(activities=both)
    with pytest.raises(NotImplementedError, match="synchronize"):
        torch.autograd.profiler.profile(use_device="cuda")


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda _: profile(with_stack=True), NotImplementedError, "with_stack"),
        (lambda _: profile(with_flops=True), NotImplementedError, "with_flops"),
        (lambda _: profile(with_modules=True), NotImplementedError, "with_modules"),
        (lambda _: profile(experimental_config={}), NotImplementedError, "experimental"),
        (lambda _: profile(activities=[]), AssertionError, "CPU"),
        (lambda _: profile(activities=["cpu"]), TypeError, "ProfilerActivity"),
        (lambda _: profile(activities=[ProfilerActivity.XPU]), NotImplementedError, "XPU"),
        (lambda _: profile(schedule=3), TypeError, "callable"),
        (lambda _: profile(schedule=lambda step: 2).start(), TypeError, "ProfilerAction"),
        (lambda _: profile().events(), AssertionError, "not started"),
        (lambda _: schedule(wait=0, warmup=0, active=0), AssertionError, "active"),
        (lambda _: schedule(wait=0.5, warmup=0, active=1), TypeError, "wait"),
        (lambda _: record_function(3), TypeError, "name"),
        (lambda done: done.key_averages(True), ValueError, "record_shapes"),
        (lambda done: done.key_averages(group_by_stack_n=5), NotImplementedError, "stack"),
        (lambda done: done.events().table("speed"), AttributeError, "choose from"),
        (lambda done: done.events().table("cuda_time_total"), NotImplementedError, "GPU"),
        (lambda done: done.events().table("cpu_memory_usage"), ValueError, "profile_memory"),
        (lambda done: done.events().table(time_unit="h"), ValueError, "time_unit"),
        (lambda done: done.key_averages().table(top_level_events_only=True), ValueError, "sums"),
        (lambda done: done.key_averages().export_chrome_trace("t"), ValueError, "timeline"),
    ],
)
def test_what_cannot_be_honoured_raises(call, error, message):
    with profile() as done:
        torch.ones(1)
    with pytest.raises(error, match=message):
        call(done)
