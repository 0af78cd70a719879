"""Every entry's derivatives, with no test of its own."""

import pytest

import cygrad
from cygrad.autograd import gradcheck, gradgradcheck
from tests.table.samples import (
    DEVICE,
    assert_close,
    each_entry,
    gradients,
    inexact_dtypes,
    samples_of,
    tensors_in,
)

pytestmark = pytest.mark.filterwarnings("ignore:.*degrees of freedom")


def has_gradients(entry):
    return bool(entry.gradients or entry.style == "composite") and bool(inexact_dtypes(entry))


def differentiable_part(sample):
    """The sample as a function that returns only results with history, or None."""
    kept = [each.requires_grad for each in sample(*sample.leaves())]
    if not any(kept):
        assert not sample.entry.gradients or not any(map(cygrad.numel, sample.inputs)), sample
        return None
    return lambda *inputs: tuple(r for r, keep in zip(sample(*inputs), kept, strict=True) if keep)


def check_against_finite_differences(entry):
    for dtype in inexact_dtypes(entry):
        for sample in samples_of(entry, dtype):
            if function := differentiable_part(sample):
                small = DEVICE == "cpu" and sum(map(cygrad.numel, sample.inputs)) <= 30
                try:
                    gradcheck(function, sample.leaves(), rtol=1e-5, atol=1e-6, fast_mode=not small)
                    gradgradcheck(function, sample.leaves(), rtol=1e-5, atol=1e-6, fast_mode=True)
                except RuntimeError as error:
                    error.add_note(f"in {sample} with {dtype}")
                    raise


@each_entry(has_gradients)
def test_first_and_second_order_match_finite_differences(entry):
    check_against_finite_differences(entry)


@each_entry(has_gradients)
def test_fused_and_differentiable_backward_agree(entry):
    for dtype in inexact_dtypes(entry):
        for sample in samples_of(entry, dtype):
            fused = gradients(sample, sample.leaves())
            assert not any(each.requires_grad for each in fused)
            assert_close(gradients(sample, sample.leaves(), True), fused, sample, 1e-11)


@each_entry(lambda entry: len(entry.gradients) > 1)
def test_each_gradient_can_be_asked_for_alone(entry):
    """A node saves less then, and must still save enough."""
    for sample in samples_of(entry, inexact_dtypes(entry)[0]):
        for position, expected in enumerate(gradients(sample, sample.leaves())):

            def of_one(leaf, sample=sample, position=position):
                return sample(*sample.inputs[:position], leaf, *sample.inputs[position + 1 :])

            alone = gradients(of_one, [sample.leaves()[position]])
            assert_close(alone or expected * 0, expected, sample)


@each_entry(inexact_dtypes)
def test_layout_does_not_matter(entry):
    dtype = inexact_dtypes(entry)[0]
    for dense, strided in zip(
        samples_of(entry, dtype), samples_of(entry, dtype, True), strict=True
    ):
        assert_close(strided.call((), ()), dense.call((), ()), dense)
        assert_close(gradients(strided, strided.leaves()), gradients(dense, dense.leaves()), dense)


@each_entry(lambda entry: "float" in entry.kinds and entry.family != "sampling")
def test_float32_on_the_device_follows_float64_on_the_host(entry):
    references = samples_of(entry, cygrad.float64, device="cpu")
    for sample, reference in zip(samples_of(entry, cygrad.float32), references, strict=True):
        assert_close(sample(*sample.inputs), reference(*reference.inputs), sample, 2e-3)
        found = gradients(sample, sample.leaves())
        assert_close(found, gradients(reference, reference.leaves()), sample, 2e-3)
        assert all(
            each.dtype == leaf.dtype for each, leaf in zip(found, sample.inputs, strict=False)
        )


@each_entry(lambda entry: entry.in_place and inexact_dtypes(entry) and not entry.view)
def test_in_place_form_matches(entry):
    compared = 0
    for sample in samples_of(entry, inexact_dtypes(entry)[0]):
        expected = sample.call((), ())
        if not isinstance(sample.args[0], cygrad.Tensor) or sample.args[0].shape != expected.shape:
            continue
        compared += 1

        def in_place(*inputs, sample=sample):
            return (sample.call(sample.inputs, inputs, in_place=True),)

        assert_close(in_place(*sample.inputs), expected.to(sample.args[0].dtype), sample)
        if reference := gradients(sample, sample.leaves()):
            for create_graph in (False, True):
                assert_close(gradients(in_place, sample.leaves(), create_graph), reference, sample)
    assert compared, "no sample has a first argument in the shape of its result"


@each_entry(lambda entry: entry.style != "composite" and "complex" not in entry.kinds)
def test_undeclared_complex_inputs_are_refused(entry):
    real = inexact_dtypes(entry) or [cygrad.float64]
    sample = next(samples_of(entry, real[0]), None)
    if sample and sample.inputs:
        with pytest.raises((RuntimeError, TypeError)):
            sample(*[each.to(cygrad.complex128) for each in sample.inputs])


@each_entry(lambda entry: entry.style == "pointwise" and "int" in entry.kinds)
def test_integers_follow_floats(entry):
    for sample in samples_of(entry, cygrad.float64):
        if "1.7" in sample.text or any(
            isinstance(x, float) or x in (-1, -2)
            for x in sample.kwargs.values()
            if not tensors_in(x)
        ):
            continue
        whole = [(each.abs() * 2).ceil() for each in sample.inputs]
        found = sample.call(sample.inputs, [each.long() for each in whole])
        assert not found.is_floating_point(), sample
        if "float" in entry.kinds:
            assert_close(found, sample.call(sample.inputs, whole), sample)
