"""`library.custom_op`."""

import numpy as np
import pytest

import cygrad
from cygrad import library


def make(name="tests::wave"):
    @library.custom_op(name, mutates_args=())
    def wave(x, factors, scale=2.0, *, shift=0.0):
        assert not cygrad.is_grad_enabled()
        return cygrad.from_numpy(np.sin(x.numpy(force=True))) * scale + shift, factors[0] * factors[
            1
        ]

    return wave


def setup(ctx, inputs, keyword_only_inputs, output):
    assert keyword_only_inputs.keys() == {"shift"}
    ctx.save_for_backward(inputs[0], *inputs[1])
    ctx.scale = inputs[2]


def backward(ctx, first, second):
    x, a, b = ctx.saved_tensors
    assert len(ctx.needs_input_grad[1]) == 2
    return first * x.cos() * ctx.scale, [second * b, second * a], None


def test_gradients_of_nested_arguments():
    wave = make()
    x, y = (cygrad.rand(3, dtype=cygrad.float64, requires_grad=True) for _ in range(2))
    with pytest.raises(RuntimeError, match="register_autograd"):
        wave(x, [x, y])[0].sum().backward()
    library.register_autograd("tests::wave", backward, setup_context=setup)
    assert cygrad.ops.tests.wave.default is wave
    assert cygrad.autograd.gradcheck(lambda x, y: wave(x, [y, x], shift=1.0), (x, y))
    assert cygrad.autograd.gradgradcheck(lambda x, y: wave(x, [y, x], 3.0), (x, y))


def test_batching_by_a_loop_and_by_a_rule():
    wave, x = make(), cygrad.rand(2, 3)
    looped = cygrad.vmap(lambda row: wave(row, [row, x[0]]))(x)
    cygrad.testing.assert_close(looped, (2 * x.sin(), x * x[0]))
    wave.register_vmap(lambda info, dims, x, factors, scale, shift: ((x, -x), (dims[0], dims[0])))
    cygrad.testing.assert_close(cygrad.vmap(lambda row: wave(row, [row, row]))(x), (x, -x))


def test_kernels_by_device():
    op = library.custom_op("tests::one", lambda x: x + 1, mutates_args=())
    op.register_kernel("cpu")(lambda x: x + 2)
    with op.set_kernel_enabled("cpu", False):
        assert op(cygrad.zeros(())).item() == 1
    assert op(cygrad.zeros(())).item() == 2
    gpu_only = library.custom_op("tests::gpu", lambda x: -x, mutates_args=(), device_types="cuda")
    with pytest.raises(NotImplementedError, match="no kernel for cpu"):
        gpu_only(cygrad.zeros(1))


def test_writes_are_noticed_and_aliases_refused():
    op = library.custom_op("tests::clear", lambda x: x.numpy().fill(0), mutates_args=["x"])
    x = cygrad.ones(2)
    product = cygrad.ones(2, requires_grad=True) * x
    assert op(x) is None
    assert x.tolist() == [0, 0]
    with pytest.raises(RuntimeError, match="modified"):
        product.sum().backward()
    with pytest.raises(RuntimeError, match="has no gradient"):
        op(product)
    with pytest.raises(RuntimeError, match="returned an input"):
        library.custom_op("tests::same", lambda x: x[:1], mutates_args=())(x)
    with pytest.raises(ValueError, match="no parameters"):
        library.custom_op("tests::bad", lambda x: None, mutates_args=["y"])
