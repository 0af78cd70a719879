"""What one call did, in a form that can be done again: launches, headers and history."""

cimport cython

cdef uint32_t last_id = 0


@cython.final
@cython.no_gc
cdef class Recipe:
    def __cinit__(self):
        global last_id
        self.id = last_id = last_id + 1
        self.kept = []

    cdef size_t nbytes(self) noexcept:
        return (
            640 + self.program.nbytes + self.blocks.size() * sizeof(Block)
            + self.headers.size() * sizeof(Header) + self.spots.size() * sizeof(Spot)
            + self.outputs.size() * sizeof(Layout) + self.uses_loose.size()
            + 512 * self.moulds.size() + 64 * len(self.kept) + 8 * self.dims.size()
            + 16 * (self.links.size() + self.fields.size() + self.values.size() + self.input_count)
        )


cdef Recipe refusal(str cause):
    cdef Recipe recipe = Recipe.__new__(Recipe)
    recipe.cause = cause
    return recipe
