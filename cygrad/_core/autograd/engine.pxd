cdef tuple run_backward(
    list roots, list grads, list inputs, bint accumulate, bint retain_graph, bint create_graph
)
