// What the kernels share that work on the last one to three dims, for any dims before them.
#pragma once

#include <algorithm>
#include <atomic>
#include <vector>

#include "half.h"
#include "runtime/cast.h"
#include "runtime/kernel.h"
#include "runtime/thread_pool.h"

namespace cygrad::cpu::planes {

using math::IS_NARROW;
using math::Wide;

struct Span {
    int64_t first, end;
};

// A dense tensor as `count` planes of three dims, of which the first `3 - rank` have length 1.
struct Planes {
    int64_t count, area = 1, dims[3] = {1, 1, 1};

    Planes(const Operand& tensor, int64_t rank) {
        require(1 <= rank && rank <= 3);
        for (int dim = -int(rank); dim < 0; dim++) area *= dims[3 + dim] = tensor.size(dim);
        count = tensor->numel / area;
    }

    void require_dims(Ints lengths) const {
        require(std::equal(lengths.begin(), lengths.end(), dims + 3 - lengths.count));
    }
};

// The planes of a tensor that has the dtype and the leading dims of `model`.
inline Planes planes_like(const Operand& tensor, const Operand& model, int64_t rank) {
    Planes found(tensor, rank);
    require(tensor->dtype == model->dtype && tensor->ndim == model->ndim);
    require(std::equal(model->shape, model->shape + model->ndim - rank, tensor->shape));
    return found;
}

// A setting for each of three dims.
struct PerDim {
    int64_t values[3];

    PerDim(Ints given, int64_t rank, int64_t least) : values{least, least, least} {
        require(given.count == rank && rank <= 3);
        for (int dim = 0; dim < rank; dim++) {
            require(given[dim] >= least);
            values[3 - rank + dim] = given[dim];
        }
    }

    int64_t operator[](int dim) const { return values[dim]; }
};

// The inputs of one of `count` parts that cover `length`.
inline Span adaptive_span(int64_t part, int64_t count, int64_t length) {
    return {part * length / count, ((part + 1) * length + count - 1) / count};
}

inline void require_adaptive(int64_t count, int64_t length) {
    require(double(count) * double(length) < 0x1p62);
}

// Counts through the rows of planes, from any of them on.
struct RowCursor {
    int64_t plane, z, y, depth, height;

    RowCursor(const Planes& of, int64_t row) : depth(of.dims[0]), height(of.dims[1]) {
        y = row % height, z = row / height % depth, plane = row / height / depth;
    }

    void advance() {
        if (++y < height) return;
        y = 0;
        if (++z == depth) z = 0, plane++;
    }
};

// `parallel_for` with a body that may run out of memory.
template <class Body>
void parallel_allocating(int64_t count, double work, const Body& body) {
    std::atomic<bool> exhausted{false};
    parallel_for(count, int64_t(std::min(work, 0x1p60)), [&](int64_t begin, int64_t end) {
        try {
            body(begin, end);
        } catch (const std::exception&) {
            exhausted = true;
        }
    });
    if (exhausted) throw std::bad_alloc();
}

// Has `add(totals)` sum into zeros, which end in `out`. A narrow float is rounded once.
template <class S, class Add>
void accumulate(S* out, int64_t count, const Add& add) {
    if constexpr (IS_NARROW<S>) {
        std::vector<float> totals(count);
        add(totals.data());
        cast(out, NARROW_DTYPE<S>, totals.data(), FLOAT32, count);
    } else {
        std::fill_n(out, count, S(0));
        add(out);
    }
}

// The plan of a kernel whose windows may overlap, so that its work can be quadratic.
inline bool overlapping(const Launch&, Routine& routine) {
    int64_t size = std::min(routine.work, BRIEF);
    routine.work = std::max(routine.work, size * size / 256);
    return true;
}

}  // namespace cygrad::cpu::planes
