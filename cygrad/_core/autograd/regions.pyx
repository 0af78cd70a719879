"""Cutting a part out of the graph, so that it can be differentiated by itself.

A stand-in is a tensor that has an output's shape and its place in the graph, but not its values.
"""

from cpython.object cimport PyObject
from cpython.ref cimport Py_DECREF

from cygrad._core.autograd cimport node as nodes
from cygrad._core.autograd.history cimport attach, node_of, refresh, reveal
from cygrad._core.autograd.node cimport Node, Output, leave_output, set_edge
from cygrad._core.autograd.tape cimport tapes, unfold_behind
from cygrad._core.tensor.devices cimport device as Device
from cygrad._core.tensor.tensor cimport REQUIRES_GRAD, Tensor, alias, allocate, new_header, seal


def next_sequence_nr():
    """No node that is made from now on has a lower one."""
    if tapes.seal != NULL:
        tapes.seal()
    return nodes.last_sequence_nr + 1


def output_stand_in(Node node not None, int nr):
    if not 0 <= nr < node.output_count or node.outputs[nr].device == NULL:
        raise IndexError(f"the node has no output {nr} that takes a gradient")
    cdef Output* output = &node.outputs[nr]
    cdef Tensor one = allocate(<Device>output.device, output.dtype, 0, NULL)
    cdef Tensor tensor = new_header(one.storage, one.array.data, output.dtype, output.ndim)
    cdef int i
    for i in range(output.ndim):
        tensor.array.shape[i], tensor.array.strides[i] = output.shape[i], 0
    seal(tensor)
    attach(tensor, node, nr)
    return tensor


def input_stand_ins(Node node not None):
    """One for each edge, or None where it leads nowhere."""
    cdef int i
    return [
        None if node.edges[i].node == NULL
        else output_stand_in(<Node>node.edges[i].node, node.edges[i].output_nr)
        for i in range(node.edge_count)
    ]


cdef Node revealed_node(Tensor tensor):
    refresh(tensor)
    reveal(tensor)
    return node_of(tensor)


cdef list targets_of(Node node):
    cdef int i
    for i in range(node.edge_count):
        unfold_behind(node, i)
    return [<Node>node.edges[i].node for i in range(node.edge_count) if node.edges[i].node != NULL]


cdef dict nodes_between(list roots, list ends, size_t since):
    """By their ids: the roots, the ends, and each node on a path from one to the other."""
    cdef dict inside = {id(each): each for each in (*roots, *ends)}, seen = {}
    cdef list pending = [(each, None) for each in roots]
    while pending:
        node, targets = pending.pop()
        if targets is not None:
            if any([id(each) in inside for each in targets]):
                inside[id(node)] = node
        elif id(node) not in seen and (<Node>node).sequence_nr >= since:
            seen[id(node)] = node
            targets = targets_of(<Node>node)
            pending.append((node, targets))
            pending += [(each, None) for each in targets]
    return inside


def cut_out(results, leaves, size_t since):
    """Give what leads from `leaves` to `results` a new leaf for each other tensor that it uses.

    Nothing else may have a use for those nodes, none of which is older than `since`. Returns the
    new leaves, and a stand-in for what each has replaced.
    """
    roots = [revealed_node(<Tensor?>each) for each in results if each is not None]
    ends = [revealed_node(<Tensor?>each) for each in leaves if each is not None]
    cdef dict inside = nodes_between([x for x in roots if x is not None], ends, since), made = {}
    cdef list outer = []
    cdef Node node, target
    cdef Tensor leaf
    cdef int i, nr
    for node in inside.values():
        for i in range(0 if node is None else node.edge_count):
            if node.edges[i].node == NULL or id(<object>node.edges[i].node) in inside:
                continue
            target, nr = <Node>node.edges[i].node, node.edges[i].output_nr
            if (id(target), nr) not in made:
                outer.append(output_stand_in(target, nr))
                made[id(target), nr] = leaf = alias(<Tensor>outer[-1])
                leaf.flags |= REQUIRES_GRAD
            end = node_of(<Tensor>made[id(target), nr])
            node.edges[i].node = <PyObject*>NULL
            set_edge(node, i, end, 0)
            if target.output_count > 1:
                leave_output(target, nr)
            Py_DECREF(target)
    return list(made.values()), outer
