// Bags of a table's rows, the gradient of a table, and limits on its rows' norms. Bag `b` holds the
// indices from `edges[b]` up to `edges[b + 1]`. Nothing here has a row for each index.
#include <cmath>
#include <numeric>
#include <vector>

#include "kernels/work.h"
#include "runtime/cast.h"
#include "runtime/kernel.h"

namespace cygrad::cpu {
namespace {

// Calls `body` with the type that a floating dtype is computed in.
template <class Body>
void with_lane(int dtype, const Body& body) {
    require(FLOATS >> dtype & 1);
    with_real(lane_dtype(dtype), body);
}

// A matrix of any layout, whose rows are read and written as T.
template <class T>
struct Table {
    char* data;
    int dtype;
    int64_t rows, width, pitch, step;  // The last two are in bytes.

    explicit Table(Operand matrix)
        : data(matrix->data), dtype(matrix->dtype), rows(matrix.size(0)), width(matrix.size(1)),
          pitch(matrix->strides[0] * itemsize(dtype)), step(matrix->strides[1] * itemsize(dtype)) {
        require(matrix->ndim == 2);
    }

    bool is_adjacent() const { return step == itemsize(dtype) || width == 1; }

    const T* read(int64_t row, T* spare) const {
        const char* from = data + row * pitch;
        if (dtype == DTYPE_OF<T>) {
            if (is_adjacent()) return reinterpret_cast<const T*>(from);
            for (int64_t j = 0; j < width; j++) memcpy(spare + j, from + j * step, sizeof(T));
        } else if (is_adjacent()) {
            cast(spare, DTYPE_OF<T>, from, dtype, width);
        } else {
            for (int64_t j = 0; j < width; j++) cast(spare + j, DTYPE_OF<T>, from + j * step, dtype, 1);
        }
        return spare;
    }

    void write(int64_t row, const T* values) const {
        char* to = data + row * pitch;
        if (is_adjacent()) return cast(to, dtype, values, DTYPE_OF<T>, width);
        for (int64_t j = 0; j < width; j++) cast(to + j * step, dtype, values + j, DTYPE_OF<T>, 1);
    }
};

[[noreturn]] void refuse_index(int64_t index, int64_t rows) {
    fail(INDEX_FAILURE, "index %lld is out of bounds for dimension 0 with size %lld",
         (long long)index, (long long)rows);
}

// Checked copies of the indices that lie in bags, and of the edges.
struct Bags {
    std::vector<int64_t> indices, edges;
    int64_t count, padding;

    // Without edges, each index is a bag.
    Bags(Operand given, Operand given_edges, int64_t rows, std::optional<int64_t> padding_row)
        : count(given->numel), padding(padding_row.value_or(-1)) {
        given.require_shape(INT64, {count});
        int64_t used = count;
        if (given_edges) {
            count = given_edges->numel - 1;
            require(count >= 0 && given_edges->dtype == INT64);
            edges.assign(given_edges.data<int64_t>(), given_edges.data<int64_t>() + count + 1);
            if (edges[0] || edges[count] > used || !std::is_sorted(edges.begin(), edges.end())) {
                fail(RUNTIME_FAILURE, "offsets must start at 0, not descend, and stay within the input");
            }
            used = edges[count];
        }
        indices.assign(given.data<int64_t>(), given.data<int64_t>() + used);
        for (int64_t index : indices) {
            if (index < 0 || index >= rows) refuse_index(index, rows);
        }
    }

    // Calls `body(position, index)` for all but padding, and returns how many those are.
    template <class Body>
    CYGRAD_INLINE int64_t for_members(int64_t bag, const Body& body) const {
        int64_t size = 0, end = edges.empty() ? bag + 1 : edges[bag + 1];
        for (int64_t at = edges.empty() ? bag : edges[bag]; at < end; at++) {
            if (indices[at] != padding) body(at, indices[at]), size++;
        }
        return size;
    }

    int64_t workers(int64_t width) const {
        return workers_for(3.0 * (indices.size() + count) * (width + 8));
    }
};

template <class T>
CYGRAD_INLINE T scale_at(Operand scales, int64_t position) {
    if (!scales) return 1;
    if (scales->dtype == DTYPE_OF<T>) return scales.data<T>()[position];
    T scale;
    cast(&scale, DTYPE_OF<T>, scales->data + position * itemsize(scales->dtype), scales->dtype, 1);
    return scale;
}

template <class T>
CYGRAD_INLINE void add_scaled(T* total, const T* row, T scale, int64_t width) {
    CYGRAD_INDEPENDENT
    for (int64_t j = 0; j < width; j++) total[j] += row[j] * scale;
}

template <class T>
CYGRAD_INLINE void divide(T* total, int64_t count, int64_t width) {
    if (count < 2) return;
    for (int64_t j = 0; j < width; j++) total[j] /= T(count);
}

void bag_sums(DenseOut out, In weight, Maybe<DenseIn> scales, DenseIn indices, DenseIn edges,
              bool mean, std::optional<int64_t> padding, bool) {
    const Bags bags(indices, edges, weight.size(0), padding);
    const int64_t width = weight.size(1);
    out.require_shape(weight->dtype, {bags.count, width});
    scales.require_count(weight->dtype, indices->numel);
    with_lane(weight->dtype, [&](auto zero) {
        typedef decltype(zero) T;
        const Table<T> table(weight), sums(out);
        share<T>(bags.count, bags.workers(width), 2 * width, [&](int64_t bag, T* total) {
            vectorised([&](auto) CYGRAD_INLINE_LAMBDA {
                std::fill_n(total, width, T(0));
                int64_t size = bags.for_members(bag, [&](int64_t at, int64_t index) CYGRAD_INLINE_LAMBDA {
                    add_scaled(total, table.read(index, total + width), scale_at<T>(scales, at), width);
                });
                if (mean) divide(total, size, width);
            });
            sums.write(bag, total);
        });
    });
}
CYGRAD_KERNEL(bag_sums).dtypes(FLOATS);

// For each bag and column, the row of the first maximum or NaN. An empty bag gets row 0.
void bag_argmax(DenseOut chosen, DenseOut filled, In weight, DenseIn indices, DenseIn edges,
                std::optional<int64_t> padding) {
    const Bags bags(indices, edges, weight.size(0), padding);
    const int64_t width = weight.size(1);
    chosen.require_shape(INT64, {bags.count, width});
    filled.require_count(BOOL, bags.count);
    with_lane(weight->dtype, [&](auto zero) {
        typedef decltype(zero) T;
        const Table<T> table(weight);
        share<T>(bags.count, bags.workers(width), 2 * width, [&](int64_t bag, T* peaks) {
            int64_t* rows = chosen.data<int64_t>() + bag * width;
            bool started = false;
            std::fill_n(rows, width, 0);
            vectorised([&](auto) CYGRAD_INLINE_LAMBDA {
                bags.for_members(bag, [&](int64_t, int64_t index) CYGRAD_INLINE_LAMBDA {
                    const T* row = table.read(index, peaks + width);
                    const int64_t n = width;
                    if (!started) std::copy_n(row, n, peaks), std::fill_n(rows, n, index);
                    started = true;
                    CYGRAD_INDEPENDENT
                    for (int64_t j = 0; j < n; j++) {
                        bool wins = !(row[j] <= peaks[j]) & (peaks[j] == peaks[j]);
                        rows[j] = wins ? index : rows[j];
                        peaks[j] = wins ? row[j] : peaks[j];
                    }
                });
            });
            filled->data[bag] = started;
        });
    });
}
CYGRAD_KERNEL(bag_argmax).dtypes(FLOATS);

// The indices are sorted by row, so that each row is summed by one thread, and rounded once.
void table_gradient(DenseOut out, In grad, Maybe<DenseIn> scales, DenseIn indices,
                    Maybe<DenseIn> edges, int64_t rows, bool mean, std::optional<int64_t> padding,
                    bool by_frequency) {
    const Bags bags(indices, edges, rows, padding);
    const int64_t width = grad.size(1);
    out.require_shape(grad->dtype, {rows, width});
    grad.require_shape(grad->dtype, {bags.count, width});
    scales.require_count(grad->dtype, indices->numel);
    with_lane(grad->dtype, [&](auto zero) {
        typedef decltype(zero) T;
        struct Use {
            int64_t bag;
            T scale;
        };
        // The uses of row `r` come to lie from `starts[r]` up to `starts[r + 1]`.
        std::vector<int64_t> starts(rows + 2);
        for (int64_t index : bags.indices) starts[index + 2] += index != bags.padding;
        std::partial_sum(starts.begin(), starts.end(), starts.begin());
        std::vector<Use> uses(starts.back());
        for (int64_t bag = 0; bag < bags.count; bag++) {
            T size = mean ? T(bags.for_members(bag, [](int64_t, int64_t) {})) : 1;
            bags.for_members(bag, [&](int64_t at, int64_t index) {
                uses[starts[index + 1]++] = {bag, scale_at<T>(scales, at) / size};
            });
        }
        const Table<T> grads(grad), sums(out);
        const int64_t band = std::max<int64_t>(4096 / width, 1);
        const int64_t workers = workers_for(3.0 * uses.size() * (width + 8) + out->numel);
        share<T>(parts_of(rows, band), workers, 2 * width, [&](int64_t task, T* total) {
            const int64_t first = task * band, end = std::min(first + band, rows);
            memset(out->data + first * sums.pitch, 0, (end - first) * width * itemsize(out->dtype));
            vectorised([&](auto) CYGRAD_INLINE_LAMBDA {
                for (int64_t row = first; row < end; row++) {
                    if (starts[row] == starts[row + 1]) continue;
                    std::fill_n(total, width, T(0));
                    for (int64_t k = starts[row]; k < starts[row + 1]; k++) {
                        add_scaled(total, grads.read(uses[k].bag, total + width), uses[k].scale, width);
                    }
                    if (by_frequency) divide(total, starts[row + 1] - starts[row], width);
                    sums.write(row, total);
                }
            });
        });
    });
}
CYGRAD_KERNEL(table_gradient).dtypes(FLOATS);

void bag_scales_gradient(DenseOut out, In grad, In weight, DenseIn indices, DenseIn edges,
                         std::optional<int64_t> padding) {
    const Bags bags(indices, edges, weight.size(0), padding);
    const int64_t width = weight.size(1), size = itemsize(weight->dtype);
    out.require_count(weight->dtype, indices->numel);
    grad.require_shape(weight->dtype, {bags.count, width});
    memset(out->data, 0, out->numel * size);
    with_lane(weight->dtype, [&](auto zero) {
        typedef decltype(zero) T;
        const Table<T> table(weight), grads(grad);
        share<T>(bags.count, bags.workers(width), 2 * width, [&](int64_t bag, T* spare) {
            const T* given = grads.read(bag, spare);
            vectorised([&](auto bytes) CYGRAD_INLINE_LAMBDA {
                bags.for_members(bag, [&](int64_t position, int64_t index) CYGRAD_INLINE_LAMBDA {
                    const T* row = table.read(index, spare + width);
                    T product = T(sum_of<T, decltype(bytes)::value>(
                        width, CYGRAD_TERM { return at(given) * at(row); }));
                    cast(out->data + position * size, out->dtype, &product, DTYPE_OF<T>, 1);
                });
            });
        });
    });
}
CYGRAD_KERNEL(bag_scales_gradient).dtypes(FLOATS);

double norm_of(const double* row, int64_t width, double p) {
    // The term that counts most is the unit, so that no power leaves the range.
    double unit = std::abs(row[0]), total = 0;
    for (int64_t j = 0; j < width; j++) {
        if (p != 0 && std::isnan(row[j])) return row[j];
        unit = p > 0 ? std::max(unit, std::abs(row[j])) : std::min(unit, std::abs(row[j]));
        total += row[j] != 0;
    }
    if (p == 0) return total;
    if (std::isinf(p) || std::isinf(unit) || unit == 0) return unit;
    total = 0;
    for (int64_t j = 0; j < width; j++) {
        double size = std::abs(row[j]) / unit;
        total += p == 2 ? size * size : p == 1 ? size : std::pow(size, p);
    }
    return unit * (p == 2 ? std::sqrt(total) : std::pow(total, 1 / p));
}

void shorten_rows(InOut weight, DenseIn indices, Maybe<DenseIn> edges, double limit, double p) {
    require(FLOATS >> weight->dtype & 1);
    const Table<double> table(weight);
    Bags bags(indices, edges, table.rows, {});
    std::vector<int64_t>& rows = bags.indices;
    std::sort(rows.begin(), rows.end());
    rows.erase(std::unique(rows.begin(), rows.end()), rows.end());
    const int64_t count = rows.size(), width = table.width;
    share<double>(count, workers_for(16.0 * count * width), width, [&](int64_t k, double* spare) {
        const double* row = table.read(rows[k], spare);
        const double norm = norm_of(row, width, p), factor = limit / (norm + 1e-7);
        if (!(norm > limit)) return;
        for (int64_t j = 0; j < width; j++) spare[j] = row[j] * factor;
        table.write(rows[k], spare);
    });
}
CYGRAD_KERNEL(shorten_rows).dtypes(FLOATS);

}  // namespace
}  // namespace cygrad::cpu
