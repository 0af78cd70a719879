import numpy as np

import cygrad

LAYOUTS = ("repeated", "coo", "csr", "csc")


def randn(*shape, dtype=cygrad.float64, seed=0):
    random = np.random.default_rng(seed)
    values = random.normal(size=shape) + (1j * random.normal(size=shape) if dtype.is_complex else 0)
    return cygrad.tensor(values).to(dtype)


def places(shape, count, seed=0):
    """In no order, and with the first place twice."""
    random = np.random.default_rng(seed)
    indices = np.stack([random.integers(size, size=count) for size in shape])
    indices[:, -1:] = indices[:, :1]
    return cygrad.tensor(indices)


def sparse_of(values, shape, layout="coo", seed=0):
    indices = places(shape[: len(shape) - values.ndim + 1], len(values), seed)
    tensor = cygrad.sparse_coo_tensor(indices, values, shape)
    if layout in ("repeated", "coo"):
        return tensor.coalesce() if layout == "coo" else tensor
    return tensor.to_sparse(layout=getattr(cygrad, f"sparse_{layout}"))


def dense_of(values, shape, seed=0):
    """The same as `sparse_of`, by dense operators alone."""
    indices = places(shape[: len(shape) - values.ndim + 1], len(values), seed)
    return values.new_zeros(shape).index_put(tuple(indices), values, accumulate=True)


def assert_same(found, wanted, **tolerances):
    cygrad.testing.assert_close(found.to_dense(), wanted.to_dense(), **tolerances)


def check_derivatives(function, *inputs):
    inputs = [each.detach().requires_grad_() for each in inputs]
    assert cygrad.autograd.gradcheck(
        function,
        inputs,
        check_forward_ad=True,
        check_batched_grad=True,
        check_batched_forward_grad=True,
        fast_mode=True,
    )
    assert cygrad.autograd.gradgradcheck(function, inputs, check_fwd_over_rev=True, fast_mode=True)
