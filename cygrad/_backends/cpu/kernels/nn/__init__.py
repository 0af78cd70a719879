"""Host kernels for the layers of networks; `cygrad._ops.fused` is the way into them."""
