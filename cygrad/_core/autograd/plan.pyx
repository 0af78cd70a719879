"""Which nodes one backward call runs, and in what order.

All its state is the call's own, so threads and nested calls can share a graph. Nodes are stamped
only while the plan is made, which runs no Python code and so never gives up the GIL.
"""

cimport cython
from cpython.mem cimport PyMem_Free, PyMem_Realloc
from cpython.ref cimport Py_INCREF
from libc.stdint cimport UINT64_MAX

from heapq import heappop, heappush

from cygrad._core.autograd.flow cimport free_references, new_references
from cygrad._core.autograd.node cimport GATE, TAPE, Edge, store
from cygrad._core.autograd.tape cimport Gate, skip_gate
from cygrad._core.tensor.lifetime cimport drop


cdef extern from "Python.h":
    int PyGC_Disable()
    int PyGC_Enable()


cdef uint64_t last_visit = 0


cdef class Passage:
    cdef int settle(self, Plan plan) except -1:
        raise NotImplementedError

    cdef int run(self, object task) except -1:
        raise NotImplementedError


cdef void* resized(void* block, size_t count, size_t size) except NULL:
    block = PyMem_Realloc(block, (count or 1) * size) if count < 1 << 30 else NULL
    if block == NULL:
        raise MemoryError()
    return block


@cython.final
@cython.no_gc
cdef class Plan:
    def __cinit__(self):
        global last_visit
        last_visit += 1
        self.visit = last_visit

    def __dealloc__(self):
        cdef int i
        free_references(self.grads, self.grad_count)
        for i in range(self.step_count):
            store(&self.steps[i].passage, None)
            drop(self.steps[i].node)
        PyMem_Free(self.steps)
        PyMem_Free(self.routes)
        PyMem_Free(self.ready)

    cdef int add(self, Node node) except -1:
        """The node's step, which is made if need be."""
        return node.slot if node.visit == self.visit else Plan.append(self, node)

    cdef int append(self, Node node) except -1:
        cdef Step* step
        if self.step_count == self.step_capacity:
            self.steps = <Step*>resized(self.steps, 2 * self.step_count + 12, sizeof(Step))
            self.step_capacity = 2 * self.step_count + 12
        step = &self.steps[self.step_count]
        Py_INCREF(node)
        step.node = <PyObject*>node
        step.passage = NULL
        step.priority = UINT64_MAX - 1 if node.role == GATE else node.sequence_nr
        step.grads = self.grad_count
        step.waiting = 0
        step.reached = step.runs = True
        step.captured = False
        self.grad_count += node.output_count
        node.visit = self.visit
        node.slot = self.step_count
        self.step_count += 1
        return node.slot

    cdef int find(self, Node node) noexcept:
        return node.slot if node.visit == self.visit else -1

    cdef Route* open_routes(self, int index) except NULL:
        """Give a step a route for each edge, to nowhere."""
        cdef int i, count = (<Node>self.steps[index].node).edge_count
        if self.route_count + count >= self.route_capacity:
            self.route_capacity = 2 * self.route_count + count + 24
            self.routes = <Route*>resized(self.routes, self.route_capacity, sizeof(Route))
        self.steps[index].routes = self.route_count
        self.widest = max(self.widest, count)
        for i in range(count):
            self.routes[self.route_count + i].step = -1
        self.route_count += count
        return self.routes + self.steps[index].routes

    cdef int finish(self) except -1:
        self.ready = <int*>resized(NULL, 2 * self.step_count, sizeof(int))
        self.grads = new_references(self.grad_count)
        return 0

    cdef int explore(self, uint64_t floor) except -1:
        """Add all that can be reached from the steps so far, but no node older than `floor`."""
        cdef int index = 0
        while index < self.step_count and not (<Node>self.steps[index].node).role:
            follow_edges(self, index, floor, NULL)
            index += 1
        if index < self.step_count:
            collects = PyGC_Disable()  # A finaliser might make a plan of its own.
            try:
                explore_tapes(self, index, floor)
            finally:
                if collects:
                    PyGC_Enable()
        return self.finish()

    cdef int prune(self) except -1:
        """Keep the steps that are marked as reached, and those on the way to them."""
        cdef int* order = self.ready
        cdef int* waiting = self.ready + self.step_count
        cdef int index, i, count = 0, done = 0
        cdef Step* step
        cdef Route* route
        for index in range(self.step_count):
            waiting[index] = self.steps[index].waiting
            if waiting[index] == 0:
                order[count] = index
                count += 1
        while done < count:
            step = &self.steps[order[done]]
            done += 1
            for i in range((<Node>step.node).edge_count):
                route = &self.routes[step.routes + i]
                if route.step >= 0:
                    waiting[route.step] -= 1
                    if waiting[route.step] == 0:
                        order[count] = route.step
                        count += 1
        for index in reversed(range(count)):
            step = &self.steps[order[index]]
            for i in range((<Node>step.node).edge_count):
                route = &self.routes[step.routes + i]
                if route.step >= 0 and self.steps[route.step].reached:
                    step.reached = step.runs = True
                else:
                    route.step = -1
            if step.passage != NULL:
                (<Passage>step.passage).settle(self)
        return 0

    cdef void push(self, int step) noexcept:
        cdef int place = self.ready_count
        self.ready_count += 1
        while place and precedes(self.steps, step, self.ready[(place - 1) >> 1]):
            self.ready[place] = self.ready[(place - 1) >> 1]
            place = (place - 1) >> 1
        self.ready[place] = step

    cdef int pop(self) noexcept:
        """The ready step whose node was made last."""
        cdef int first = self.ready[0], place = 0, child = 1
        self.ready_count -= 1
        cdef int last = self.ready[self.ready_count]
        while child < self.ready_count:
            if child + 1 < self.ready_count and (
                precedes(self.steps, self.ready[child + 1], self.ready[child])
            ):
                child += 1
            if not precedes(self.steps, self.ready[child], last):
                break
            self.ready[place] = self.ready[child]
            place = child
            child = 2 * place + 1
        self.ready[place] = last
        return first


cdef inline bint precedes(Step* steps, int first, int second) noexcept:
    return steps[first].priority > steps[second].priority


cdef inline int follow_edges(Plan plan, int index, uint64_t floor, const char* reached) except -1:
    cdef Route* routes = plan.open_routes(index)
    cdef PyObject* node = plan.steps[index].node
    cdef Edge* edge
    cdef int i, target
    for i in range((<Node>node).edge_count):
        edge = &(<Node>node).edges[i]
        if edge.node == NULL or reached != NULL and not reached[i]:
            continue
        if (<Node>edge.node).role == GATE and (<Gate>edge.node).tape is None:
            skip_gate(<Node>node, i)
        if (<Node>edge.node).sequence_nr < floor or (<Node>edge.node).outputs[edge.output_nr].cut:
            continue
        target = plan.add(<Node>edge.node)
        plan.steps[target].waiting += 1
        routes[i].step, routes[i].output_nr = target, edge.output_nr
    return 0


cdef int explore_tapes(Plan plan, int index, uint64_t floor) except -1:
    """What a tape leads to depends on all its gates, so it is entered when they are known."""
    cdef list waiting = []
    cdef dict gates = {}, positions = {}
    cdef Node node
    cdef Passage passage
    cdef int i, target
    for i in range(len(plan.inputs or ())):
        node = <Node>(<tuple>plan.inputs[i])[0]
        if node.role == GATE and (<Gate>node).tape is not None:
            positions.setdefault((<Gate>node).tape, []).append(i)
    while index < plan.step_count or waiting:
        if index == plan.step_count:
            target = heappop(waiting)[1]
            passage = enter_tape(
                plan, target, gates[target], positions.get(<object>plan.steps[target].node)
            )
            if passage is None:
                plan.open_routes(target)
                for i in gates[target]:
                    follow_edges(plan, i, floor, NULL)
            else:
                store(&plan.steps[target].passage, passage)
                follow_edges(plan, target, floor, passage.reached)
                if plan.inputs is None:
                    passage.settle(plan)
            continue
        node = <Node>plan.steps[index].node
        if node.role == GATE and (<Gate>node).tape is not None:
            target = plan.add((<Gate>node).tape)
            if not plan.steps[target].waiting:
                gates[target] = []
                heappush(waiting, (-<long long>node.sequence_nr, target))
            (<list>gates[target]).append(index)
            plan.steps[target].waiting += 1
            plan.open_routes(index).step = target
        elif node.role != TAPE:
            follow_edges(plan, index, floor, NULL)
        index += 1
    return 0
