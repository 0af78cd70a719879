"""The grad modes, as blocks, decorators and calls."""

import inspect

import pytest

import cygrad as torch
from tests.autograd.helpers import in_thread, leaf

MODES = {
    "no_grad": lambda: torch.no_grad(),
    "set_grad_enabled": lambda: torch.set_grad_enabled(False),
    "inference_mode": lambda: torch.inference_mode(),
}
each_mode = pytest.mark.parametrize("mode", MODES.values(), ids=MODES)


def records():
    return (leaf(1.0) * 2).requires_grad


@each_mode
def test_block_records_nothing_and_restores_after_an_error(mode):
    with pytest.raises(KeyError), mode():
        assert not records()
        assert not torch.is_grad_enabled()
        raise KeyError
    assert records()


@each_mode
def test_factories_still_honour_requires_grad(mode):
    with mode():
        assert torch.ones(1, requires_grad=True).requires_grad


@each_mode
def test_mode_is_local_to_a_thread(mode):
    with mode():
        assert in_thread(records)


@each_mode
def test_decorator_applies_only_during_calls(mode):
    @mode()
    def descend(depth, *, also=()):
        """Its docstring."""
        return [records(), *(descend(depth - 1) if depth else []), *also]

    assert records()
    assert descend(2, also=["x"]) == [False, False, False, "x"]
    assert records()
    assert (descend.__name__, descend.__doc__) == ("descend", "Its docstring.")
    assert list(inspect.signature(descend).parameters) == ["depth", "also"]


@pytest.mark.parametrize("name", ["no_grad", "enable_grad", "inference_mode"])
def test_bare_decorator_on_a_method(name):
    class Model:
        @getattr(torch, name)
        def run(self):
            return self, records()

    model, enables = Model(), name == "enable_grad"
    with torch.set_grad_enabled(not enables):
        assert model.run() == (model, enables)


@each_mode
def test_generator_is_in_the_mode_only_while_it_runs(mode):
    @mode()
    def echo():
        try:
            received = yield records()
            yield received, records()
        except KeyError:
            yield "caught", records()
        return "done", records()

    assert inspect.isgeneratorfunction(echo)
    generator = echo()
    assert (next(generator), records()) == (False, True)
    assert (generator.send(7), records()) == ((7, False), True)
    assert (generator.throw(KeyError()), records()) == (("caught", False), True)
    with pytest.raises(StopIteration) as stop:
        next(generator)
    assert (stop.value.value, records()) == (("done", False), True)


@each_mode
def test_generator_is_closed_in_the_mode(mode):
    seen = []

    @mode()
    def tidy():
        try:
            yield
        finally:
            seen.append(records())

    generator = tidy()
    next(generator)
    generator.close()
    assert (seen, records()) == ([False], True)


def test_decorated_class_is_constructed_in_the_mode():
    with pytest.warns(FutureWarning):

        @torch.no_grad()
        class Probe:
            def __init__(self):
                self.recorded = records()

            def later(self):
                return records()

    assert (Probe().recorded, Probe().later()) == (False, True)


def test_blocks_nest():
    with torch.no_grad():
        with torch.enable_grad():
            with torch.set_grad_enabled(False):
                assert not records()
            assert records()
        assert not records()


@pytest.mark.beyond_torch
def test_one_block_may_be_entered_inside_itself():
    block = torch.no_grad()
    with torch.enable_grad():
        with block, block:
            assert not records()
        assert records()


def test_set_grad_enabled_is_also_a_plain_call():
    with torch.enable_grad():
        torch.set_grad_enabled(False)
        assert not records()
    with pytest.raises(TypeError, match="bool"):
        torch.set_grad_enabled(0)
    assert records()


def test_inference_mode_can_be_left_and_outranks_enable_grad():
    x = leaf(1.0)
    with torch.inference_mode():
        assert torch.is_inference_mode_enabled()
        with torch.enable_grad():
            assert (x * 2).grad_fn is None
        with torch.inference_mode(False):
            assert records()
            assert not (x * 2).is_inference()
        assert (x * 2).is_inference()
    assert not torch.is_inference_mode_enabled()
