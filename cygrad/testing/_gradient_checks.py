"""An entry's values and gradients, in every dtype, layout and form."""

import functools

import cygrad
from cygrad import Tensor
from cygrad.autograd import gradcheck, gradgradcheck
from cygrad.testing._checking import (
    agree,
    check,
    differentiable_part,
    gradients,
    naming,
    refused,
    require,
)
from cygrad.testing._choosing import samples_of
from cygrad.testing._entries import Entry
from cygrad.testing._samples import Sample, Tensors


@check(lambda entry: entry.is_differentiable)
def first_and_second_order_match_finite_differences(entry: Entry, device: cygrad.device) -> None:
    compared = False
    for dtype in entry.inexact_dtypes:
        for sample in samples_of(entry, dtype, device):
            with naming(sample):
                if function := differentiable_part(sample):
                    compared = True
                    small = device.type == "cpu" and sum(x.numel() for x in sample.inputs) <= 30
                    gradcheck(function, sample.leaves(), rtol=1e-5, atol=1e-6, fast_mode=not small)
                    gradgradcheck(function, sample.leaves(), rtol=1e-5, atol=1e-6, fast_mode=True)
    require(compared or not entry.gradients, "no sample has an input that takes a gradient")


@check(lambda entry: entry.is_differentiable)
def fused_and_differentiable_backward_agree(entry: Entry, device: cygrad.device) -> None:
    for dtype in entry.inexact_dtypes:
        for sample in samples_of(entry, dtype, device):
            with naming(sample):
                fused = gradients(sample, sample.leaves())
                require(not any(each.requires_grad for each in fused), "a gradient has history")
                agree(gradients(sample, sample.leaves(), True), fused, "create_graph", 1e-11)


def _of_one_input(sample: Sample, position: int, leaf: Tensor) -> Tensors:
    return sample(*sample.inputs[:position], leaf, *sample.inputs[position + 1 :])


@check(lambda entry: len(entry.gradients) > 1 and entry.inexact_dtypes)
def each_gradient_can_be_asked_for_alone(entry: Entry, device: cygrad.device) -> None:
    """A node saves less then, and must still save enough."""
    for sample in samples_of(entry, entry.inexact_dtypes[0], device):
        with naming(sample):
            for position, expected in enumerate(gradients(sample, sample.leaves())):
                function = functools.partial(_of_one_input, sample, position)
                alone = gradients(function, [sample.leaves()[position]])
                agree(alone or expected * 0, expected, f"gradient {position}")


@check(lambda entry: entry.inexact_dtypes)
def layout_does_not_matter(entry: Entry, device: cygrad.device) -> None:
    layouts = [samples_of(entry, entry.inexact_dtypes[0], device, each) for each in (False, True)]
    for dense, strided in zip(*layouts, strict=True):
        with naming(dense):
            agree(strided.call((), ()), dense.call((), ()), "values")
            expected = gradients(dense, dense.leaves())
            agree(gradients(strided, strided.leaves()), expected, "gradients")


@check(lambda entry: "float" in entry.kinds and not entry.random)
def float32_on_the_device_follows_float64_on_the_host(entry: Entry, device: cygrad.device) -> None:
    pairs = zip(
        samples_of(entry, cygrad.float32, device), samples_of(entry, cygrad.float64), strict=True
    )
    for sample, reference in pairs:
        with naming(sample):
            agree(sample(*sample.inputs), reference(*reference.inputs), "values", 2e-3)
            found = gradients(sample, sample.leaves())
            agree(found, gradients(reference, reference.leaves()), "gradients", 2e-3)
            for each, leaf in zip(found, sample.inputs, strict=False):
                require(each.dtype == leaf.dtype, f"a gradient has dtype {each.dtype}")


def _in_place(sample: Sample, *inputs: Tensor) -> Tensors:
    return (sample.call(sample.inputs, inputs, in_place=True),)


@check(lambda entry: entry.in_place and entry.inexact_dtypes and not entry.declaration.view)
def in_place_form_matches(entry: Entry, device: cygrad.device) -> None:
    compared = False
    for sample in samples_of(entry, entry.inexact_dtypes[0], device):
        with naming(sample):
            expected, target = sample.call((), ()), next(iter(sample.args), None)
            if not isinstance(target, Tensor) or target.shape != expected.shape:
                continue
            compared = True
            function = functools.partial(_in_place, sample)
            agree(function(*sample.inputs), expected.to(target.dtype), "values")
            if reference := gradients(sample, sample.leaves()):
                for create_graph in (False, True):
                    found = gradients(function, sample.leaves(), create_graph)
                    agree(found, reference, "gradients")
    require(compared, "no sample has a first argument, by position, in the shape of its result")


@check(lambda entry: not entry.declaration.composite and "complex" not in entry.kinds)
def undeclared_complex_inputs_are_refused(entry: Entry, device: cygrad.device) -> None:
    sample = samples_of(entry, cygrad.float64, device)[0]
    if sample.inputs:
        with naming(sample), refused((RuntimeError, TypeError), "a complex input"):
            sample(*[each.to(cygrad.complex128) for each in sample.inputs])


@check(lambda entry: entry.is_pointwise and "int" in entry.kinds)
def integers_follow_floats(entry: Entry, device: cygrad.device) -> None:
    for sample in samples_of(entry, cygrad.float64, device):
        defaults = {each.name: each.default for each in entry.parameters[len(sample.args) :]}
        numbers = [*sample.args, *(defaults | sample.kwargs).values()]
        # A fraction promotes, and a negative power of an integer is refused.
        if any(isinstance(x, float) or (isinstance(x, int) and x < 0) for x in numbers):
            continue
        with naming(sample):
            whole = [(each.abs() * 2).ceil() for each in sample.tensors if each.is_floating_point()]
            floats = [each for each in sample.tensors if each.is_floating_point()]
            found = sample.call(floats, [each.long() for each in whole])
            require(not found.is_floating_point(), f"integers give {found.dtype}")
            if "float" in entry.kinds:
                agree(found, sample.call(floats, whole), "values")
