// LU factors and triangular solves, which tell the host nothing, so that it need not wait.
#pragma once

#include "gpu.h"

namespace cygrad::cuda {

constexpr ProductOptions SUBTRACTED = {-1, true, true};

inline bool holds_systems(const Array* array) {
    return array && array->ndim >= 2 && array->dtype >= FLOAT32 &&
           std::max(
               {size_of(array, -1), size_of(array, -2), count_of(array, 0, array->ndim - 2)}
           ) <= INT32_MAX;
}

inline Stack stack_of(const Matrices& each) {
    return {each.data, each.strides[0], each.strides[1], each.strides[2]};
}

// In place. Halving leaves most of the work to large products.
inline void substitute(Gpu& gpu, Matrices triangle, Matrices solution, bool upper, bool unit) {
    const int64_t n = triangle.shape[1], columns = solution.shape[2];
    if (!columns) return;
    if (n > PANEL) {
        const int64_t early = rounded_up(n / 2, PANEL), late = n - early;
        const int64_t first = upper ? late : 0, rest = upper ? 0 : early;
        const Matrices known = solution.rows(first, early), unknown = solution.rows(rest, late);
        substitute(gpu, triangle.rows(first, early).columns(first, early), known, upper, unit);
        gpu.multiply(unknown, triangle.rows(rest, late).columns(first, early), known, SUBTRACTED);
        return substitute(gpu, triangle.rows(rest, late).columns(rest, late), unknown, upper, unit);
    }
    if (upper) {
        triangle = triangle.rows(n - 1, n).columns(n - 1, n), solution = solution.rows(n - 1, n);
        triangle.strides[1] *= -1, triangle.strides[2] *= -1, solution.strides[1] *= -1;
    }
    SubstituteArguments a{stack_of(triangle), stack_of(solution), solution.shape[0] * columns, n};
    a.columns = divider(columns), a.unit = unit;
    gpu.spread({"elimination.h", "substitute", type_of(solution.dtype)}, &a, a.count);
}

struct SolveTriangular : Call {
    using Call::Call;
    const Array *out = array(), *matrix = array(), *rhs = array();
    const bool upper = integer(), unit = integer();

    bool fits() const {
        return holds_systems(matrix) && holds_systems(rhs) && rhs->dtype == matrix->dtype &&
               rhs->ndim == matrix->ndim && share_dims(rhs, matrix, rhs->ndim - 1) &&
               size_of(matrix, -1) == size_of(matrix, -2) && is_like(out, rhs) && is_dense(out);
    }

    void run(Gpu& gpu) {
        Matrices triangle, solution;
        if (!as_matrices(matrix, &triangle)) {
            View packed(gpu.dense(matrix), matrix->dtype, matrix);
            as_matrices(&packed, &triangle);
        }
        as_matrices(out, &solution);
        gpu.copy(out, rhs);
        substitute(gpu, triangle, solution, upper, unit);
    }
};

struct FactorLu : Call {
    using Call::Call;
    const Array *out = array(), *swaps = array(), *statuses = array(), *matrix = array();
    const bool pivot = integer();
    Matrices factors;

    bool fits() {
        return holds_systems(matrix) && is_like(out, matrix) && as_matrices(out, &factors) &&
               factors.transposed().lies_by_rows() && has_room(statuses, INT32, factors.shape[0]) &&
               has_room(
                   swaps, INT32, factors.shape[0] * std::min(factors.shape[1], factors.shape[2])
               );
    }

    void run(Gpu& gpu) {
        gpu.copy(out, matrix);
        PanelArguments a{stack_of(factors), factors.shape[1], factors.shape[2], 0, 0, pivot};
        a.swaps = reinterpret_cast<int*>(swaps->data);
        a.statuses = reinterpret_cast<int*>(statuses->data);
        for (const int64_t steps = std::min(a.rows, a.columns); a.first < steps; a.first += PANEL) {
            a.width = std::min<int64_t>(PANEL, steps - a.first);
            gpu.launch(
                {"elimination.h", "factor_panel", type_of(out->dtype)}, &a, factors.shape[0],
                block_size(std::max(a.rows, a.columns))
            );
            const int64_t end = a.first + a.width;
            const Matrices panel = factors.columns(a.first, a.width),
                           rest = factors.columns(end, a.columns - end);
            substitute(gpu, panel.rows(a.first, a.width), rest.rows(a.first, a.width), false, true);
            gpu.multiply(
                rest.rows(end, a.rows - end), panel.rows(end, a.rows - end),
                rest.rows(a.first, a.width), SUBTRACTED
            );
        }
    }
};

struct RowOrder : Call {
    using Call::Call;
    const Array *out = array(), *swaps = array();
    const int64_t rows = integer();
    const bool inverse = integer();

    bool fits() const {
        return swaps && out && swaps->dtype == INT32 && swaps->ndim > 0 &&
               out->ndim == swaps->ndim && share_dims(out, swaps, out->ndim - 1) &&
               size_of(out, -1) == rows && size_of(swaps, -1) <= rows &&
               has_room(out, INT64, out->numel);
    }

    void run(Gpu& gpu) {
        OrderArguments a{out->numel, size_of(swaps, -1), divider(rows), inverse};
        a.swaps = reinterpret_cast<int*>(gpu.dense(swaps));
        a.out = reinterpret_cast<int64_t*>(out->data), a.faults = gpu.faults;
        gpu.spread({"elimination.h", "follow_swaps"}, &a, a.count);
    }
};

}  // namespace cygrad::cuda
