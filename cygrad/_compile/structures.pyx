"""Which nodes of a tape a backward call runs: what the engine's plan would find, node by node."""

cimport cython

from cygrad._compile.recipes cimport NOWHERE, Recipe


@cython.final
@cython.no_gc
cdef class Structure:
    cdef size_t nbytes(self) noexcept:
        return (
            512 + 4 * (self.words.size() + self.edges_at.size())
            + 8 * (self.links.size() + self.rows.size()) + 16 * self.owners.size()
        )


@cython.final
@cython.no_gc
cdef class Reach:
    pass


@cython.final
@cython.no_gc
cdef class Course:
    pass


cdef Structure structure_of(CallTape tape):
    cdef Structure structure = Structure.__new__(Structure)
    cdef Recipe recipe
    cdef Link link
    cdef const int32_t* sources
    cdef int first = 0, first_node = 0, source
    cdef size_t i
    structure.words.assign(tape.words.items, tape.words.items + tape.words.count)
    structure.edge_count, structure.reaches = tape.edge_count, {}
    while first < tape.rows.count:
        recipe = <Recipe>tape.rows.items[first].recipe
        sources = tape.words.items + tape.rows.items[first].words_at + 1
        for i in range(recipe.moulds.size()):
            structure.edges_at.push_back(structure.links.size() + recipe.moulds[i].edges_at)
        for i in range(recipe.links.size()):
            link = recipe.links[i]
            if link.node >= 0:
                link.node += first_node
            elif link.node != NOWHERE:
                source = sources[~link.node]
                link = structure.rows[source] if source >= 0 else Link(source, 0)
            structure.links.push_back(link)
        for i in range(recipe.values.size()):
            link = recipe.values[i].link
            structure.rows.push_back(Link(first_node + link.node, link.nr))
        for i in range(recipe.spots.size()):
            structure.owners.push_back(Owner(first, first_node + recipe.spots[i].node))
            structure.forms.push_back(recipe.spots[i].layout.form)
        first += recipe.values.size()
        first_node += recipe.moulds.size()
    structure.edges_at.push_back(structure.links.size())
    return structure


cdef Reach reach_of(Structure structure, const int* key, int gate_count, int capture_count):
    cdef Reach reach = Reach.__new__(Reach)
    cdef int i, node, target, count = structure.edges_at.size() - 1
    reach.courses = {}
    reach.gates.assign(key, key + gate_count)
    reach.captures.assign(key + gate_count, key + gate_count + capture_count)
    reach.nodes.resize(count)
    reach.edges.resize(structure.edge_count + 1)
    for i in range(gate_count):
        reach.nodes[structure.rows[key[i]].node] = True
    for node in reversed(range(count)):
        if not reach.nodes[node]:
            continue
        reach.node_count += 1
        for i in range(structure.edges_at[node], structure.edges_at[node + 1]):
            target = structure.links[i].node
            if target >= 0:
                reach.nodes[target] = True
            elif target != NOWHERE:
                reach.edges[~target] = True
    return reach


cdef Course course_of(Structure structure, Reach reach, const char* wanted, bint everywhere):
    cdef Course course = Course.__new__(Course)
    cdef int i, node, target, count = reach.nodes.size()
    course.recipes = {}
    course.runs.resize(count)
    course.is_useful.resize(count)
    for i in range(<int>reach.captures.size()):
        node = structure.rows[reach.captures[i]].node
        course.is_useful[node] = reach.nodes[node]
    for node in range(count):
        if not reach.nodes[node]:
            continue
        course.runs[node] = everywhere
        for i in range(structure.edges_at[node], structure.edges_at[node + 1]):
            target = structure.links[i].node
            if course.is_useful[target] if target >= 0 else target != NOWHERE and wanted[~target]:
                course.runs[node] = True
        course.is_useful[node] |= course.runs[node]
        course.node_count += course.runs[node]
    for i in range(structure.edge_count):
        if wanted[i]:
            course.edges.push_back(i)
    for i in range(<int>reach.gates.size()):
        if course.is_useful[structure.rows[reach.gates[i]].node]:
            course.gates.push_back(i)
    for i in range(<int>structure.owners.size()):
        if course.runs[structure.owners[i].node]:
            course.slots.push_back(i)
    return course
