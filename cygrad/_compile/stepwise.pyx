"""Running a tape's part of a backward call on its nodes, through the engine."""

from libcpp.vector cimport vector

from cygrad._compile.recipes cimport NOWHERE, Link
from cygrad._core.autograd.engine cimport run_part
from cygrad._core.autograd.node cimport Node, borrowed
from cygrad._core.autograd.plan cimport Plan, Route


cdef tuple run_nodes(
    Task task, Structure structure, Reach reach, Course course, list nodes, list sinks,
    PyObject** given, bint retain_graph,
):
    cdef Plan plan = Plan.__new__(Plan)
    cdef vector[int] steps = vector[int](len(nodes), -1)
    cdef vector[int] sink_steps = vector[int](structure.edge_count, -1)
    cdef Route* routes
    cdef Link link
    cdef int i, node, step, target
    cdef int sink_count = course.edges.size(), gate_count = course.gates.size()
    for i in range(sink_count):
        sink_steps[course.edges[i]] = step = plan.append(<Node?>sinks[i])
        plan.steps[step].waiting = 1  # So it never runs.
    for node in range(len(nodes)):
        if course.is_useful[node]:
            steps[node] = step = plan.append(<Node?>nodes[node])
            plan.steps[step].runs = course.runs[node]
            plan.open_routes(step)
    for node in range(len(nodes)):
        if not course.runs[node]:
            continue
        routes = plan.routes + plan.steps[steps[node]].routes
        for i in range(structure.edges_at[node + 1] - structure.edges_at[node]):
            link = structure.links[structure.edges_at[node] + i]
            if link.node != NOWHERE:
                target = steps[link.node] if link.node >= 0 else sink_steps[~link.node]
                routes[i] = Route(target, link.nr)
                if target >= 0:
                    plan.steps[target].waiting += 1
    for i in range(<int>reach.captures.size()):
        step = steps[structure.rows[reach.captures[i]].node]
        if step >= 0:
            plan.steps[step].captured = True
    plan.finish()
    for i in range(gate_count):
        link = structure.rows[reach.gates[course.gates[i]]]
        plan.grads[plan.steps[steps[link.node]].grads + link.nr] = given[i]
        given[i] = NULL
    for i in range(sink_count):
        plan.grads[i], given[gate_count + i] = given[gate_count + i], <PyObject*>NULL
    for step in range(sink_count, plan.step_count):
        if plan.steps[step].waiting == 0:
            plan.push(step)
    captures = run_part(task, plan, retain_graph)
    results = [borrowed(plan.grads[i]) for i in range(sink_count)]
    for i in range(<int>reach.captures.size()):
        link = structure.rows[reach.captures[i]]
        results.append(captures[steps[link.node]][link.nr] if steps[link.node] >= 0 else None)
    return tuple(results)
