// Products of sparse matrices. Each element of a result is summed by one thread, in a fixed order.
#include "kernels/work.h"
#include "runtime/kernel.h"

namespace cygrad::cpu {
namespace {

typedef const int64_t* Places;

template <class Body>
void with_number(int dtype, const Body& body) {
    if (dtype == COMPLEX64) return body(math::Complex<float>(0));
    if (dtype == COMPLEX128) return body(math::Complex<double>(0));
    with_real(dtype, body);
}

void require_below(DenseIn indices, int64_t count, int64_t bound) {
    indices.require_count(INT64, count);
    if (!indices) return;
    Places values = indices.data<int64_t>();
    int64_t signs = 0;
    vectorised([&](auto) CYGRAD_INLINE_LAMBDA {
        uint64_t found = 0;
        for (int64_t i = 0; i < count; i++) found |= values[i] | (bound - 1 - uint64_t(values[i]));
        signs = found;
    });
    require(signs >= 0);
}

// A counting sort: `order` lists the positions of key 0 from `starts[0]` on, then those of key 1.
void group_by_key(DenseOut starts, DenseOut order, DenseIn keys, int64_t count) {
    require(count >= 0);
    starts.require_count(INT64, count + 1);
    order.require_count(INT64, keys->numel);
    require_below(keys, keys->numel, count);
    Places key = keys.data<int64_t>();
    int64_t *edges = starts.data<int64_t>(), *positions = order.data<int64_t>();
    std::fill_n(edges, count + 1, 0);
    for (int64_t i = 0; i < keys->numel; i++) edges[key[i]]++;
    for (int64_t i = 0; i < count; i++) edges[i + 1] += edges[i];
    for (int64_t i = keys->numel; i--;) positions[--edges[key[i]]] = i;
}
CYGRAD_KERNEL(group_by_key).takes_empty();

template <class T>
struct Rows {
    const T *values, *dense;
    Places starts, columns, order;
    int64_t count, width;

    CYGRAD_INLINE T weight(int64_t entry) const { return values[order ? order[entry] : entry]; }
};

// How many entries ahead a row of the dense operand is asked for.
constexpr int64_t LOOKAHEAD = 8;

// COUNT values of type V of one row of the result, from column `first` on, summed in registers.
template <class V, int COUNT, class T>
CYGRAD_INLINE void sum_block(T* out, const Rows<T>& rows, int64_t row, int64_t first) {
    constexpr int64_t STEP = sizeof(V) / sizeof(T);
    V sums[COUNT] = {};
    const T* dense = rows.dense + first;
    for (int64_t entry = rows.starts[row], end = rows.starts[row + 1]; entry < end; entry++) {
        if constexpr (STEP > 1) {
            int64_t later = rows.columns[std::min(entry + LOOKAHEAD, rows.count - 1)];
#pragma GCC unroll 8
            for (size_t at = 0; at < sizeof sums; at += 64) {
                __builtin_prefetch(reinterpret_cast<const char*>(dense + later * rows.width) + at);
            }
        }
        T weight = rows.weight(entry);
        const T* from = dense + rows.columns[entry] * rows.width;
#pragma GCC unroll 8
        for (int i = 0; i < COUNT; i++) sums[i] = sums[i] + weight * load<V>(from + i * STEP);
    }
#pragma GCC unroll 8
    for (int i = 0; i < COUNT; i++) store(out + first + i * STEP, sums[i]);
}

template <class V, int COUNT, class T>
CYGRAD_INLINE int64_t sum_blocks(T* out, const Rows<T>& rows, int64_t row, int64_t first) {
    constexpr int64_t WIDTH = COUNT * sizeof(V) / sizeof(T);
    for (; first + WIDTH <= rows.width; first += WIDTH) sum_block<V, COUNT>(out, rows, row, first);
    if constexpr (COUNT > 1) return sum_blocks<V, COUNT / 2>(out, rows, row, first);
    return first;
}

// A sparse matrix by rows, times a dense one. Entry `i` has the value `values[order[i]]`.
void rows_product(DenseOut out, DenseIn values, DenseIn dense, DenseIn starts, DenseIn columns,
                  Maybe<DenseIn> order) {
    int64_t height = starts->numel - 1, width = dense.size(1), count = values->numel;
    require(height >= 0 && dense->ndim == 2 && dense->dtype == values->dtype);
    out.require_shape(values->dtype, {height, width});
    require_below(starts, height + 1, count + 1);
    require_below(columns, count, dense.size(0));
    require_below({{order.array}}, count, count);
    with_number(values->dtype, [&](auto zero) {
        typedef decltype(zero) T;
        Rows<T> shared{values.data<T>(),         dense.data<T>(),       starts.data<int64_t>(),
                       columns.data<int64_t>(), order.data<int64_t>(), count, width};
        parallel_for(height, (2 * count + height) * (width + 4), [&](int64_t begin, int64_t end) {
            vectorised(width * sizeof(T), [&](auto bytes) CYGRAD_INLINE_LAMBDA {
                const Rows<T> rows = shared;
                for (int64_t row = begin; row < end; row++) {
                    T* to = out.data<T>() + row * rows.width;
                    int64_t done = 0;
                    if constexpr (std::is_floating_point_v<T>) {
                        done = sum_blocks<Vector<T, decltype(bytes)::value>, 8>(to, rows, row, 0);
                    }
                    sum_blocks<T, 4>(to, rows, row, done);
                }
            });
        });
    });
}

// One row of the dense operand may be read for every entry, so no operand's size bounds the work.
bool count_products(const Launch& launch, Routine& routine) {
    const Array *dense = launch.operands[2], *columns = launch.operands[4];
    double terms = dense && columns && dense->ndim == 2 ? 1.0 * columns->numel * dense->shape[1] : 0;
    routine.work = std::max<double>(routine.work, std::min(2 * terms, 1e18));
    return true;
}
CYGRAD_KERNEL(rows_product).dtypes(BLAS_DTYPES).takes_empty().plan(count_products);

// For each entry, the dot product of a row of `left` and a row of `right`.
void row_dots(DenseOut out, DenseIn left, DenseIn right, DenseIn rows, DenseIn columns) {
    int64_t count = rows->numel, width = left.size(1);
    require(left->ndim == 2);
    right.require_shape(left->dtype, {right.size(0), width});
    out.require_count(left->dtype, count);
    require_below(rows, count, left.size(0));
    require_below(columns, count, right.size(0));
    Places row = rows.data<int64_t>(), column = columns.data<int64_t>();
    with_number(left->dtype, [&](auto zero) {
        typedef decltype(zero) T;
        parallel_for(count, 2 * count * (width + 4), [&](int64_t begin, int64_t end) {
            vectorised([&](auto bytes) CYGRAD_INLINE_LAMBDA {
                for (int64_t entry = begin; entry < end; entry++) {
                    const T* a = left.data<T>() + row[entry] * width;
                    const T* b = right.data<T>() + column[entry] * width;
                    T total = zero;
                    if constexpr (std::is_floating_point_v<T>) {
                        int64_t later = column[std::min(entry + LOOKAHEAD, count - 1)];
                        int64_t reach = std::min<int64_t>(width, 128);
                        for (int64_t at = 0; at < reach; at += 64 / sizeof(T)) {
                            __builtin_prefetch(right.data<T>() + later * width + at);
                        }
                        total = T(sum_of<T, decltype(bytes)::value>(
                            width, CYGRAD_TERM { return at(a) * at(b); }));
                    } else {
                        for (int64_t i = 0; i < width; i++) total = total + a[i] * b[i];
                    }
                    out.data<T>()[entry] = total;
                }
            });
        });
    });
}
CYGRAD_KERNEL(row_dots).dtypes(BLAS_DTYPES).takes_empty().plan(count_products);

// The first place in [from, end) whose column is not less than `wanted`. It is usually near.
CYGRAD_INLINE int64_t gallop(Places columns, int64_t from, int64_t end, int64_t wanted) {
    int64_t step = 1;
    for (; from + step <= end && columns[from + step - 1] < wanted; step *= 2) from += step;
    return std::lower_bound(columns + from, columns + std::min(from + step - 1, end), wanted) -
           columns;
}

// The terms `a[i, j] * b[j, k]` that go into `c[i, k]`, for three sparse matrices in order.
// `spans` has a column for each entry of a: where row j of b starts and ends, and row i of c.
// With `to_left` the operand `given` is c, and the result is `sum_k b[j, k] * c[i, k]` in a's places.
void sparse_terms(DenseOut out, DenseIn given, DenseIn right, DenseIn spans, DenseIn right_columns,
                  DenseIn product_columns, bool to_left) {
    int64_t count = spans.size(1), product_count = product_columns->numel;
    spans.require_shape(INT64, {4, count});
    right.require_count(given->dtype, right_columns->numel);
    right_columns.require_count(INT64, right->numel);
    product_columns.require_count(INT64, product_count);
    given.require_count(right->dtype, to_left ? product_count : count);
    out.require_count(right->dtype, to_left ? count : product_count);
    Places firsts = spans.data<int64_t>(), lasts = firsts + count;
    Places row_firsts = lasts + count, row_lasts = row_firsts + count;
    Places b_columns = right_columns.data<int64_t>(), c_columns = product_columns.data<int64_t>();
    double terms = 0;
    for (int64_t i = 0; i < count; i++) {
        require(0 <= firsts[i] && firsts[i] <= lasts[i] && lasts[i] <= right->numel);
        require(0 <= row_firsts[i] && row_firsts[i] <= row_lasts[i]);
        require(row_lasts[i] <= product_count);
        terms += lasts[i] - firsts[i] + 1;
    }
    // A thread takes whole rows of c, since it adds into them.
    auto boundary = [&](int64_t i) {
        while (!to_left && 0 < i && i < count && row_firsts[i] == row_firsts[i - 1]) i++;
        return i;
    };
    with_number(right->dtype, [&](auto zero) {
        typedef decltype(zero) T;
        const T *other = given.data<T>(), *b = right.data<T>();
        T* result = out.data<T>();
        std::fill_n(result, out->numel, zero);
        parallel_for(count, int64_t(std::min(16 * terms, 1e18)), [&](int64_t begin, int64_t end) {
            for (int64_t i = boundary(begin), stop = boundary(end); i < stop; i++) {
                int64_t place = row_firsts[i];
                for (int64_t j = firsts[i]; j < lasts[i]; j++) {
                    place = gallop(c_columns, place, row_lasts[i], b_columns[j]);
                    if (place == row_lasts[i]) break;
                    if (c_columns[place] != b_columns[j]) continue;
                    T& total = result[to_left ? i : place];
                    total = total + other[to_left ? place : i] * b[j];
                }
            }
        });
    });
}
CYGRAD_KERNEL(sparse_terms).dtypes(BLAS_DTYPES).takes_empty().cost(64);

}  // namespace
}  // namespace cygrad::cpu
