"""What one call did, in a form that can be done again: launches, headers and history."""

cimport cython
from libcpp.algorithm cimport copy_n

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

    cdef bint make_brief(self, int64_t arena_bytes) noexcept:
        """Fill in `brief`, if that can say it all."""
        cdef Brief* brief = &self.brief
        cdef Spot* spot
        cdef size_t i
        if (
            self.headers.size() != 1 or self.result != self.object_count - 1 or self.changes.size()
            or self.announced.size() or self.device is not None
            or self.program.reenters or self.program.arena_bytes[0] > arena_bytes
            or self.values.size() > 1 or self.values.size() and self.linked.empty()
            or self.spots.size() > MAX_BRIEF_SPOTS or self.blocks.size() > 1
        ):
            return False
        cdef Header* header = &self.headers[0]
        if header.layout.array.ndim > INLINE_DIMS:
            return False
        if self.blocks.size():
            if header.holder != self.input_count or header.offset or header.base != NOWHERE:
                return False
            brief.nbytes, brief.version = self.blocks[0].nbytes, self.blocks[0].version
        elif (
            header.holder or header.base not in (0, ~0) or header.lag
            or self.program.code.size() > 1
        ):
            return False
        brief.array, brief.form = header.layout.array, header.layout.form
        copy_n(header.layout.array.shape, 2 * header.layout.array.ndim, &brief.dims[0])
        brief.offset, brief.base, brief.origin = header.offset, header.base, header.origin
        brief.constants = <char*>self.program.constants.data()
        brief.id, brief.node_count = self.id, self.moulds.size()
        brief.is_special |= self.packs
        brief.linked_count, brief.spot_count = self.linked.size(), self.spots.size()
        for i in range(self.linked.size()):
            brief.linked[i] = self.linked[i]
        for i in range(self.spots.size()):
            spot = &self.spots[i]
            if spot.kind == MEMORY_SPOT and (spot.holder < self.input_count or spot.offset):
                return False
            brief.spot_kinds[i], brief.spot_holders[i] = spot.kind, spot.holder
        return True


cdef Recipe refusal(str cause):
    cdef Recipe recipe = Recipe.__new__(Recipe)
    recipe.cause = cause
    return recipe
