"""The backward pass: a loop over a plan, which never recurses."""

cimport cython
from cpython.exc cimport PyErr_CheckSignals
from cpython.mem cimport PyMem_Free, PyMem_Malloc
from cpython.ref cimport Py_CLEAR
from libc.stdint cimport UINT64_MAX, int64_t, uint64_t

import threading

from cygrad._core.autograd.accumulate cimport AccumulateGrad
from cygrad._core.autograd.flow cimport (
    as_tuple, conformed, conforms, free_references, new_references,
)
from cygrad._core.autograd.history cimport flags_of, node_of, refresh
from cygrad._core.autograd.node cimport GATE, TAPE, Output, borrowed, store
from cygrad._core.autograd.plan cimport Passage, Route, Step
from cygrad._core.autograd.slices cimport add_through_slices
from cygrad._core.autograd.strong_zeros cimport apply_strongly
from cygrad._core.autograd.tape cimport Gate, tapes
from cygrad._core.dispatch cimport deferral, modes as switches, watch
from cygrad._core.dispatch.launch cimport unrepeatable
from cygrad._core.dispatch.modes cimport (
    AUTOCAST, CHECK_NAN, DETECT_ANOMALY, NO_GRAD, STRONG_ZEROS, UNRECORDED, UNTRACKED, thread_state,
)
from cygrad._core.dispatch.pointwise cimport add_into
from cygrad._core.tensor.layout cimport is_dense
from cygrad._core.tensor.tensor cimport (
    REQUIRES_GRAD, SPARSE, TRANSFORMED, Tensor, catch_up, is_exclusive,
)

from cygrad._core.autograd import anomaly, fences, hooks
from cygrad._core.registry import ops

cdef enum:
    # Nested calls move to a new thread, with a stack of its own, after this many.
    DEPTH_PER_THREAD = 48
    MAX_DEPTH = 4096

cdef int64_t last_task_id = -1
cdef object poller = None
# Set by `compile`: the nodes outside its tape that a gate leads to. It may unfold the tape instead.
nodes_behind = None
cdef dict standing_fences = fences.standing


@cython.final
@cython.no_gc
cdef class Task:
    def __dealloc__(self):
        free_references(self.flow.results, self.plan.widest if self.plan is not None else 0)
        PyMem_Free(self.flow.wanted)


cdef inline int deliver(
    Task task, PyObject** gift, int target, int nr, Node sender, int position
) except -1:
    """Add a gradient to what a step has got so far, taking over the reference."""
    cdef Step* step = &task.plan.steps[target]
    cdef Output* receiver = &(<Node>step.node).outputs[nr]
    cdef PyObject** total = &task.plan.grads[step.grads + nr]
    catch_up(<Tensor>gift[0])
    if (<Tensor>gift[0]).batch is not None:
        store(gift, without_closed_levels(task, <Tensor>gift[0], <Node>step.node, nr))
    if not conforms(<Tensor>gift[0], receiver):
        store(gift, conformed(<Tensor>gift[0], receiver, task.unrecorded, sender, position))
    if total[0] == NULL:
        total[0] = gift[0]
        gift[0] = NULL
        return 0
    if (flags_of(<Tensor>total[0]) | flags_of(<Tensor>gift[0])) & (TRANSFORMED | SPARSE):
        task.state.modes &= ~UNTRACKED
    elif task.unrecorded:
        if not can_add_into(total[0]):
            total[0], gift[0] = gift[0], total[0]
        if can_add_into(total[0]):
            add_into(<Tensor>total[0], <Tensor>gift[0])
            Py_CLEAR(gift[0])
            return 0
    store(total, ops.add(<object>total[0], <object>gift[0]))
    Py_CLEAR(gift[0])
    return 0


cdef int hand_on(Task task, PyObject** gift, int target, int nr, Node sender) except -1:
    """`deliver` the gradient if there is one, and count the sender as done."""
    if gift[0] != NULL:
        deliver(task, gift, target, nr, sender, 0)
    task.plan.steps[target].waiting -= 1
    if task.plan.steps[target].waiting == 0:
        task.plan.push(target)
    return 0


cdef Tensor without_closed_levels(Task task, Tensor grad, Node receiver, int nr):
    """A tensor that a finished `vmap` used for every element gets the sum of their gradients.

    While the `vmap` runs, each element has its own gradient, and the batch stays. So it does in a
    pass that starts inside the batch, as one that a formula of the finished `vmap` makes.
    """
    own = [level for level, _ in (receiver.batches or {}).get(nr, ())]
    for level, _ in grad.batch:
        if not level.alive and level not in own and level not in (task.inside or ()):
            grad = ops.sum(ops._unbatch(grad, level, 0), 0)
    return grad


cdef list levels_of_roots(list roots, list grads):
    found = []
    for (node, nr), grad in zip(roots, grads):
        for batch in (((<Node>node).batches or {}).get(nr), (<Tensor?>grad).batch):
            found += [level for level, _ in batch or ()]
    return found


cdef inline bint is_plain(Node node, PyObject** grads) noexcept:
    cdef int i
    for i in range(node.output_count):
        if grads[i] != NULL and flags_of(<Tensor>grads[i]) & (TRANSFORMED | SPARSE):
            return False
    return node.batches is None


cdef inline bint can_add_into(PyObject* tensor) noexcept:
    return is_exclusive(tensor) and (
        (<Tensor>tensor).array.contiguous or is_dense(&(<Tensor>tensor).array)
    )


cdef int run_gradient_hooks(Node node, PyObject** grads) except -1:
    cdef int nr
    if type(node) is AccumulateGrad:
        own = (<AccumulateGrad>node).variable._hooks
        if own is not None:
            store(grads, hooks.run_on_gradient(own.on_gradient, borrowed(grads[0]), Tensor))
    if node._hooks is None:
        return 0
    for nr in range(node.output_count):
        if nr in node._hooks.on_gradient:
            store(&grads[nr], hooks.run_on_gradient(
                node._hooks.on_gradient[nr], borrowed(grads[nr]), Tensor
            ))
    for nr in range(node.output_count):
        if grads[nr] != NULL and nr in node._hooks.retainers:
            retain(node._hooks.retainers[nr](), <Tensor>grads[nr])
    return 0


cdef int retain(Tensor tensor, Tensor grad) except -1:
    if tensor is not None:
        if tensor.gradient is None:
            tensor.gradient = ops.clone(grad)
        else:
            tensor.gradient = ops.add(tensor.gradient, grad)
    return 0


cdef int replace_all(PyObject** references, tuple values, int count) except -1:
    cdef int i
    for i in range(count):
        store(&references[i], None if values[i] is None else <Tensor?>values[i])
    return 0


cdef bint has_edges(Node node) noexcept:
    cdef int i
    for i in range(node.edge_count):
        if node.edges[i].node != NULL:
            return True
    return False


cdef inline int apply_node(Task task, Node node) except -1:
    cdef int i
    if node.has_cuts and node.variables_were_released_ and not has_edges(node):
        return 0  # It was truncated after the plan was made.
    if task.unrecorded:
        task.flow.plain = is_plain(node, task.flow.grads)
        task.state.modes = task.state.modes & ~UNTRACKED | (UNTRACKED if task.flow.plain else 0)
    for i in range(node.output_count):
        if task.flow.grads[i] != NULL:
            if task.state.modes & STRONG_ZEROS and node.edge_count and not node.role:
                return apply_strongly(node, &task.flow)
            return node.apply(&task.flow)
    return node.apply(&task.flow) if node.runs_without_grads else 0


cdef int run_watched(Task task, int index, Node node) except -1:
    """A step that Python code takes part in: hooks, a capture or anomaly mode."""
    cdef Flow* flow = &task.flow
    cdef unsigned modes = task.state.modes
    cdef int i
    cdef bint detects = switches.anomaly_modes & DETECT_ANOMALY
    task.state.modes &= ~UNTRACKED
    run_gradient_hooks(node, flow.grads)
    if task.plan.steps[index].captured:
        task.captures[index] = as_tuple(flow.grads, node.output_count)
    if not task.plan.steps[index].runs:
        task.state.modes = modes
        return 0
    if node._hooks is not None and node._hooks.before:
        grads = hooks.run_on_node(
            node._hooks.before, as_tuple(flow.grads, node.output_count), Tensor
        )
        replace_all(flow.grads, grads, node.output_count)
    # Holding the gradients also keeps the node from reusing their buffers.
    grads = None
    if detects or node._hooks is not None and node._hooks.after:
        grads = as_tuple(flow.grads, node.output_count)
    for i in range(node.output_count):  # A hook may have given any tensor.
        if flow.grads[i] != NULL:
            catch_up(<Tensor>flow.grads[i])
    outer = anomaly.running.node if detects else None
    task.state.modes = modes
    try:
        if detects:
            anomaly.running.node = node
        apply_node(task, node)
    finally:
        if detects:
            anomaly.running.node = outer
    task.state.modes &= ~UNTRACKED
    if type(node) is AccumulateGrad:
        leaf = (<AccumulateGrad>node).variable
        if leaf._hooks is not None:
            hooks.run_after_accumulation(leaf._hooks.after_accumulation, leaf)
    if node._hooks is not None and node._hooks.after:
        conform_results(task, index, node)
        results = hooks.run_on_node(
            node._hooks.after, as_tuple(flow.results, flow.result_count), Tensor,
            grads or as_tuple(flow.grads, node.output_count),
        )
        replace_all(flow.results, results, flow.result_count)
    if detects and switches.anomaly_modes & CHECK_NAN:
        anomaly.check_results(node, grads, as_tuple(flow.results, flow.result_count))
    task.state.modes = modes
    return 0


cdef int conform_results(Task task, int index, Node node) except -1:
    cdef Route* routes = &task.plan.routes[task.plan.steps[index].routes]
    cdef int i
    for i in range(task.flow.result_count):
        if routes[i].step >= 0 and task.flow.results[i] != NULL:
            store(&task.flow.results[i], conformed(
                <Tensor>task.flow.results[i],
                &(<Node>task.plan.steps[routes[i].step].node).outputs[routes[i].output_nr],
                task.unrecorded, node, i,
            ))
    return 0


cdef inline int run_step(Task task, int index, Node node) except -1:
    cdef Plan plan = task.plan
    cdef Step* step = &plan.steps[index]
    cdef Route* routes = plan.routes + step.routes
    cdef Flow* flow = &task.flow
    cdef int i, target
    cdef PyObject* nothing = NULL
    if node.role == TAPE:
        (<Passage>step.passage).run(task)
        task.has_applied = True
        return 0
    if node.role == GATE and routes.step >= 0 and plan.steps[routes.step].passage != NULL:
        return hand_on(task, &nothing, routes.step, 0, node)
    task.has_applied = True
    flow.grads = plan.grads + step.grads
    if watch.on and step.runs and not node.role:
        _span = watch.watcher.node(node, flow.grads)
    flow.result_count = node.edge_count
    for i in range(node.edge_count):
        flow.wanted[i] = routes[i].step >= 0
    if step.captured or node._hooks is not None or switches.anomaly_modes & DETECT_ANOMALY or (
        type(node) is AccumulateGrad and (<AccumulateGrad>node).variable._hooks is not None
    ):
        run_watched(task, index, node)
    elif step.runs and not (node.picks and task.unrecorded and add_through_slices(plan, index)):
        apply_node(task, node)
    for i in range(node.output_count):
        Py_CLEAR(flow.grads[i])
    if not step.runs:
        return 0
    if not task.retain_graph:
        node.release_variables()
    for i in range(flow.result_count):
        target = routes[i].step
        if target < 0:
            Py_CLEAR(flow.results[i])
            continue
        if flow.results[i] != NULL:
            deliver(task, &flow.results[i], target, routes[i].output_nr, node, i)
        plan.steps[target].waiting -= 1
        if plan.steps[target].waiting == 0:
            plan.push(target)
    return 0


cdef int poll() except -1:
    callback = poller  # It may remove itself.
    callback()
    return 0


cdef int run_steps(Task task) except -1:
    cdef int index = -1
    try:
        while task.plan.ready_count:
            index = task.plan.pop()
            run_step(task, index, <Node>task.plan.steps[index].node)
            PyErr_CheckSignals()
            if poller is not None:
                poll()
    except Exception as error:
        if switches.anomaly_modes & DETECT_ANOMALY:
            anomaly.report(<object>task.plan.steps[index].node, error)
        raise
    return 0


cdef int prepare_flow(Task task) except -1:
    task.flow.results = new_references(task.plan.widest)
    task.flow.wanted = <char*>PyMem_Malloc(task.plan.widest + 1)
    if task.flow.wanted == NULL:
        raise MemoryError()
    return 0


cdef dict run_part(Task whole, Plan plan, bint retain_graph):
    """Run another plan, whose first steps are ready, within a call. Return what it captured."""
    cdef Task task = Task.__new__(Task)
    task.plan, task.state, task.captures = plan, whole.state, {}
    task.retain_graph, task.unrecorded, task.inside = retain_graph, whole.unrecorded, whole.inside
    prepare_flow(task)
    run_steps(task)
    return task.captures


cdef uint64_t oldest_of_use(list inputs) noexcept:
    """Edges lead to older nodes, so none older than this is on the way to an input."""
    cdef uint64_t floor = UINT64_MAX
    cdef Node node
    for edge in inputs:
        node = <Node>(<tuple>edge)[0]
        floor = min(floor, node.sequence_nr, node.first_user or UINT64_MAX)
    return floor


cdef list make_plan(Task task, list roots, list inputs, bint accumulate):
    """Return the step of each root, then of each input; -1 if the roots do not lead to it."""
    cdef list steps = [-1] * (len(roots) + (0 if inputs is None else len(inputs)))
    cdef Plan plan = Plan.__new__(Plan)
    cdef Node node
    cdef int i, index
    unrepeatable("it runs a backward pass")
    if tapes.seal != NULL:
        tapes.seal()
    plan.inputs = inputs
    for i in range(len(roots)):
        steps[i] = plan.add(<Node>(<tuple>roots[i])[0])
    cdef uint64_t floor = 0 if inputs is None else oldest_of_use(inputs)
    cdef bint is_fenced = standing_fences and not task.state.backward_depth
    plan.explore(fences.lowered(floor) if is_fenced else floor)
    task.plan = plan
    for i in range(plan.step_count if is_fenced else 0):
        if type(<object>plan.steps[i].node) is AccumulateGrad:
            fences.refuse((<AccumulateGrad>plan.steps[i].node).variable)
    if inputs is not None:
        for i in range(plan.step_count):
            plan.steps[i].reached = plan.steps[i].runs = False
        for i in range(len(inputs)):
            node = <Node>(<tuple>inputs[i])[0]
            if node.role == GATE and (<Gate>node).tape is not None:
                steps[len(roots) + i] = -2 - i
                continue
            if node.role == GATE:
                inputs[i] = <Node>node.edges[0].node, node.edges[0].output_nr
                node = <Node>node.edges[0].node
            index = plan.find(node)
            steps[len(roots) + i] = index
            if index >= 0:
                plan.steps[index].reached = True
                plan.steps[index].runs = accumulate
                plan.steps[index].captured = not accumulate
        plan.prune()
    prepare_flow(task)
    return steps


cdef int seed(Task task, list roots, list steps, list grads) except -1:
    cdef Plan plan = task.plan
    cdef PyObject* gift = NULL
    cdef int i, index, nr, root_count = 0
    try:
        for i in range(len(roots)):
            index, nr = steps[i], (<tuple>roots[i])[1]
            root_count = max(root_count, index + 1)
            if plan.steps[index].reached and not (<Node>plan.steps[index].node).outputs[nr].cut:
                store(&gift, grads[i])
                deliver(task, &gift, index, nr, None, i)
    finally:
        Py_CLEAR(gift)
    for index in range(root_count):
        if plan.steps[index].reached and plan.steps[index].waiting == 0:
            plan.push(index)
    return 0


cdef tuple run_backward(
    list roots, list grads, list inputs, bint accumulate, bint retain_graph, bint create_graph
):
    """`roots` and `inputs` hold checked (node, output) pairs. Return the inputs' gradients."""
    global last_task_id
    cdef ThreadState* state = thread_state()
    cdef ThreadState outer = state[0]
    if state.backward_depth % DEPTH_PER_THREAD == DEPTH_PER_THREAD - 1:
        return on_new_thread((roots, grads, inputs, accumulate, retain_graph, create_graph))
    cdef Task task = Task.__new__(Task)
    last_task_id += 1
    task.id = last_task_id
    task.state = state
    task.retain_graph = retain_graph
    task.everywhere = inputs is None
    task.captures = None if accumulate else {}
    task.targets = inputs if accumulate else None
    if outer.task != NULL:
        task.enclosing = <Task>outer.task
    if switches.batching_was_used and not accumulate:
        task.inside = levels_of_roots(roots, grads)
    state.modes = outer.modes & ~(NO_GRAD | UNTRACKED | AUTOCAST) | (0 if create_graph else NO_GRAD)
    task.unrecorded = state.modes & UNRECORDED
    try:
        steps = make_plan(task, roots, inputs, accumulate)
        state.task = <PyObject*>task
        state.backward_depth += 1
        if task.targets is not None:
            hooks.announce_targets(task.targets)
        seed(task, roots, steps, grads)
        run_steps(task)
        state.modes &= ~UNTRACKED
        for callback in task.callbacks or ():
            callback()
    finally:
        state[0] = outer
        if outer.book == NULL and outer.task == NULL:  # No compiled call will end the step.
            deferral.settle(NULL)
    if accumulate:
        return ()
    return tuple([
        task.captures[step][edge[1]] if step in task.captures else None
        for step, edge in zip(steps[len(roots):], inputs)
    ])


cdef tuple on_new_thread(tuple arguments):
    cdef ThreadState inherited = thread_state()[0]
    if inherited.backward_depth > MAX_DEPTH:
        raise RecursionError(f"backward calls are nested more than {MAX_DEPTH} deep")
    inherited.backward_depth += 1
    inherited.task = NULL
    callbacks = dict(vars(switches.callbacks))
    outcome = []

    def work():
        thread_state()[0] = inherited
        vars(switches.callbacks).update(callbacks)
        roots, grads, inputs, accumulate, retain_graph, create_graph = arguments
        try:
            outcome.append(
                run_backward(roots, grads, inputs, accumulate, retain_graph, create_graph)
            )
        except BaseException as error:
            outcome.append(error)

    thread = threading.Thread(target=work, daemon=True)
    thread.start()
    thread.join()
    if isinstance(outcome[0], BaseException):
        raise outcome.pop()
    return outcome[0]


def reaches_a_leaf(tensors):
    """Whether the history of any of the tensors leads to a leaf that still requires grad."""
    cdef Tensor tensor
    cdef Node node
    cdef int i
    cdef list pending = []
    cdef dict seen = {}
    for each in tensors:
        tensor = <Tensor?>each
        refresh(tensor)
        if tensor.node is not None:
            pending.append(node_of(tensor))
        elif tensor.flags & REQUIRES_GRAD:
            return True
    while pending:
        node = pending.pop()
        if id(node) in seen:
            continue
        seen[id(node)] = node
        if type(node) is AccumulateGrad and (<AccumulateGrad>node).variable.flags & REQUIRES_GRAD:
            return True
        if node.role == GATE and (<Gate>node).tape is not None:
            pending += nodes_behind(node)
        for i in range(node.edge_count):
            if node.edges[i].node != NULL:
                pending.append(<object>node.edges[i].node)
    return False


cdef Task current_task():
    if thread_state().task == NULL:
        raise RuntimeError("this can only be called during a backward pass")
    return <Task>thread_state().task


def current_task_id():
    """A number for the backward call that this thread is in, or -1."""
    return -1 if thread_state().task == NULL else current_task().id


def accumulates_everywhere():
    """Whether the running call is a `backward` with no `inputs`."""
    return current_task().everywhere != 0


def retains_graph():
    """Whether saved tensors outlive the running call, as they do when none is running."""
    return thread_state().task == NULL or current_task().retain_graph


def accumulates_into(nodes):
    """Whether the running call is a `backward` with no `inputs`, or with any of these nodes."""
    cdef Task task = current_task()
    return task.everywhere or any([edge[0] in nodes for edge in task.targets or ()])


def will_execute(Node node not None):
    """Whether the running backward call delivers a gradient to `node`."""
    cdef Task task = current_task()
    cdef int i
    if task.steps_by_node is None:
        task.steps_by_node = {
            <size_t>task.plan.steps[i].node: i
            for i in range(task.plan.step_count) if task.plan.steps[i].reached
        }
    return <size_t><PyObject*>node in task.steps_by_node


def set_poller(callback):
    """Have every backward call run `callback()` after each node, until None is given.

    It drives transfers that make no progress by themselves, and must call no operator.
    """
    global poller
    poller = callback


def queue_callback(callback, *, outermost=False):
    """Have `callback()` called when the running backward call, or the outermost, has finished."""
    cdef Task task = current_task()
    while outermost and task.enclosing is not None:
        task = task.enclosing
    if task.callbacks is None:
        task.callbacks = []
    task.callbacks.append(callback)
