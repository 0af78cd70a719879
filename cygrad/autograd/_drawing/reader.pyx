"""Reads a node's outputs and saved slots as they are: no hook runs, and nothing is unpacked."""

from cpython.object cimport PyObject
from libc.stdint cimport int64_t
from libcpp.unordered_map cimport unordered_map
from libcpp.vector cimport vector

import numpy as np

from cygrad._core.autograd.node cimport RELEASED, Edge, Node, Output
from cygrad._core.autograd.tape cimport unfold_behind
from cygrad._core.autograd.operator_node cimport OperatorNode
from cygrad._core.dispatch.operator cimport Operator
from cygrad._core.tensor.dtypes cimport dtype_of
from cygrad._core.tensor.size cimport make_tuple
from cygrad._core.tensor.storage cimport Storage
from cygrad._core.tensor.tensor cimport Tensor


def walk(list roots not None):
    """The nodes behind (node, output) pairs from the oldest, and so the leaves last, and the edges.

    An edge is a row of its source, its target, its input there, and whether it is cut. The targets
    of the roots' own edges are numbered after the nodes. A root may be None.
    """
    cdef unordered_map[size_t, int64_t] numbers
    cdef vector[int64_t] links
    cdef list found = []
    cdef Node node
    cdef Edge* edge
    cdef Py_ssize_t i, slot, done = 0
    for i in range(len(roots)):
        if roots[i] is not None:
            node = <Node?>roots[i][0]
            add_link(numbers, links, found, node, roots[i][1], -1 - i, 0)
    while done < len(found):
        node = <Node>found[done]
        for slot in range(node.edge_count):
            unfold_behind(node, slot)
            edge = &node.edges[slot]
            if edge.node != NULL:
                add_link(numbers, links, found, <Node>edge.node, edge.output_nr, done, slot)
        done += 1
    if not found:
        return [], np.empty((0, 4), np.int64)
    ages = np.array([(<Node>each).sequence_nr for each in found], np.uint64)
    order = np.argsort(ages, kind="stable")
    places = np.concatenate((np.argsort(order), len(found) + np.arange(len(roots))[::-1]))
    table = np.frombuffer((<char*>links.data())[:links.size() * 8], np.int64).reshape(-1, 4).copy()
    table[:, :2] = places[table[:, :2]]
    return [found[i] for i in order.tolist()], table


cdef int add_link(
    unordered_map[size_t, int64_t]& numbers, vector[int64_t]& links, list found, Node source,
    int nr, int64_t target, int64_t slot,
) except -1:
    cdef size_t address = <size_t><PyObject*>source
    cdef bint is_cut = 0 <= nr < source.output_count and source.outputs[nr].cut
    if not numbers.count(address):
        numbers[address] = len(found)
        found.append(source)
    links.push_back(numbers[address])
    links.push_back(target)
    links.push_back(slot)
    links.push_back(is_cut)
    return 0


def outputs_of(Node node not None):
    """The (shape, dtype, name of the device) of each output that can have a gradient."""
    cdef Output* output
    cdef int i
    found = []
    for i in range(node.output_count):
        output = &node.outputs[i]
        if output.device != NULL:
            shape = make_tuple(output.shape, output.ndim)
            found.append((shape, dtype_of(output.dtype), str(<object>output.device)))
    return tuple(found)


def slots_of(Node node not None):
    """The (name, raw value) of each slot that may hold tensors, and whether any was released."""
    cdef PyObject* op = (<OperatorNode>node).op if isinstance(node, OperatorNode) else NULL
    cdef bint released = False
    cdef int i
    fields = None if op == NULL else (<Operator>op).declaration.fields
    found = []
    for i in range(node.saved_count):
        released |= node.saved[i].kind == RELEASED
        if node.saved[i].value != NULL:
            value = <object>node.saved[i].value
            if not isinstance(value, (int, float)):
                found.append(("tensors" if fields is None else fields[i][0], value))
    return found, released


def memory_of(Tensor tensor not None):
    """The address of the block of memory that the tensor keeps alive, and its size."""
    cdef Storage storage = tensor.storage
    return <size_t>storage.data, storage.nbytes
