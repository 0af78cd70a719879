// Chooses how to multiply matrices, and lays the operands out for it.
#include <utility>

#include "kernels/basics.h"
#include "kernels/linalg/tiny.h"
#include "kernels/matmul/blocked_matmul.h"
#include "kernels/matmul/small_matmul.h"
#include "runtime/blas_threads.h"
#include "runtime/scratch.h"
#include "runtime/thread_pool.h"
#include "runtime/walk.h"

namespace cygrad::cpu {
namespace {

// Sizes of products, in multiplications. Up to the first two, packing and calling cost BLAS more
// than it gains. Up to the third it uses one thread, whether it is held or not.
constexpr int64_t TINY_PRODUCT = 4096, SMALL_PRODUCT = 1 << 17, SERIAL_PRODUCT = 1 << 18;
// From here on, our kernel for large products beats the direct one, if that has to transpose a
// factor or has narrower vectors.
constexpr int64_t BLOCKED_PRODUCT = 1 << 13;
// OpenBLAS has buffers for only so many callers.
constexpr int64_t MAX_BLAS_CALLERS = 64;
// A piece of this many results spends little of its time on packing.
constexpr int64_t AMPLE_PIECE = 1 << 15;

// A batch of matrices.
struct Stack {
    Tile first;
    int64_t stride;  // In bytes.

    explicit Stack(const Array& array)
        : first{array.data, broadcast_stride(array, 2, 3), broadcast_stride(array, 1, 3),
                array.dtype},
          stride(broadcast_stride(array, 0, 3)) {}

    Tile operator[](int64_t index) const {
        return {first.data + index * stride, first.step, first.pitch, first.dtype};
    }
};

// A contiguous copy in `dtype`, with only one matrix if the batch repeats it.
Stack repack(const Array& array, int dtype, Scratch& scratch) {
    int64_t shape[] = {array.strides[0] ? array.shape[0] : 1, array.shape[1], array.shape[2]};
    Array distinct = array;
    distinct.shape = shape;
    distinct.numel = shape[0] * shape[1] * shape[2];
    Array packed = scratch.like(distinct, dtype);
    copy(packed, distinct);
    return Stack(packed);
}

// Whether BLAS can read the matrix as it is. A dim of size 1 gets a stride that lets it.
bool suit_blas(Tile& tile, int64_t rows, int64_t cols) {
    int64_t size = itemsize(tile.dtype);
    if (cols == 1) tile.step = size;
    if (rows == 1) tile.pitch = tile.step == size ? cols * size : size;
    auto fits = [&](int64_t inner, int64_t outer, int64_t length) {
        return inner == size && outer >= length * size && outer < INT32_MAX * size;
    };
    return fits(tile.step, tile.pitch, cols) || fits(tile.pitch, tile.step, rows);
}

Stack for_blas(const Array& array, int dtype, Scratch& scratch) {
    Stack stack(array);
    int64_t rows = array.shape[1], cols = array.shape[2];
    if (array.dtype == dtype && suit_blas(stack.first, rows, cols)) return stack;
    if (array.strides[1] == 1 && rows > 1) {  // Converting is quicker than transposing.
        int64_t shape[] = {array.shape[0], cols, rows};
        int64_t strides[] = {array.strides[0], array.strides[2], 1};
        Array turned = array;
        turned.shape = shape, turned.strides = strides, turned.contiguous = false;
        stack = repack(turned, dtype, scratch);
        std::swap(stack.first.step, stack.first.pitch);
    } else {
        stack = repack(array, dtype, scratch);
    }
    suit_blas(stack.first, rows, cols);
    return stack;
}

// A cut of one result into rectangles, near to squares so that they pack the least.
struct Grid {
    int64_t down = 1, across = 1, height, width;

    Grid(int64_t m, int64_t n, int64_t pieces, bool in_blocks) : height(m), width(n) {
        if (pieces == 1) return;
        // Our kernel packs the right factor of each piece, but seldom the left.
        auto cost = [=](int64_t down, int64_t across) {
            return m / down + (1 + in_blocks) * n / across;
        };
        for (int64_t cuts = 1; cuts <= pieces; cuts++) {
            if (pieces % cuts == 0 && cost(cuts, pieces / cuts) <= cost(down, across)) {
                down = cuts;
                across = pieces / cuts;
            }
        }
        int64_t rows = in_blocks ? PATCH_ROWS : 8, columns = in_blocks ? 16 : 8;
        height = ceil_div(m, down * rows) * rows;
        width = ceil_div(n, across * columns) * columns;
        down = ceil_div(m, height);
        across = ceil_div(n, width);
    }
};

// Calls `body(index, row, rows, column, columns)` on pieces of `batch` results, each of `k` terms.
template <class Body>
void in_pieces(int64_t batch, int64_t m, int64_t k, int64_t n, int64_t size, bool in_blocks,
               const Body& body) {
    int64_t work = batch * (m * n * k / 2 + m * k + k * n + m * n) * (size / 4);
    int64_t threads = smaller(thread_count(), smaller(work / WORK_PER_THREAD, MAX_BLAS_CALLERS));
    if (threads < 2 || (!in_blocks && !can_hold_blas_threads() && m * n * k > SERIAL_PRODUCT)) {
        for (int64_t index = 0; index < batch; index++) body(index, 0, m, 0, n);
        return;
    }
    int64_t pieces = batch >= 4 * threads || batch % threads == 0 ? 1 : threads;
    // Spare pieces let a quick thread relieve a slow one.
    while (in_blocks && batch * pieces < 8 * threads && m * n >= 2 * pieces * AMPLE_PIECE) {
        pieces *= 2;
    }
    Grid grid(m, n, pieces, in_blocks);
    pieces = grid.down * grid.across;
    int64_t tasks = batch * pieces, shares = smaller(tasks, MAX_BLAS_CALLERS);
    parallel_for(shares, work, [&](int64_t begin, int64_t end) {
        for (int64_t task = begin * tasks / shares; task < end * tasks / shares; task++) {
            int64_t index = task / pieces, piece = task % pieces;
            int64_t row = piece / grid.across * grid.height, col = piece % grid.across * grid.width;
            body(index, row, smaller(grid.height, m - row), col, smaller(grid.width, n - col));
        }
    });
}

void multiply_complex(const Array& out, const Stack& a, const Stack& b, int64_t k) {
    int64_t m = out.shape[1], n = out.shape[2], size = itemsize(out.dtype);
    const MatmulLoop& loop = matmul_loops[out.dtype];
    const intptr_t strides[] = {
        0, 0, 0, a.first.pitch, a.first.step, b.first.pitch, b.first.step, n * size, size,
    };
    in_pieces(out.shape[0], m, k, n, size, false,
              [&](int64_t index, int64_t row, int64_t rows, int64_t column, int64_t columns) {
                  char* operands[] = {a[index].data + row * a.first.pitch,
                                      b[index].data + column * b.first.step,
                                      out.data + ((index * m + row) * n + column) * size};
                  const intptr_t sizes[] = {1, rows, k, columns};
                  SerialBlas serial(NUMPY_BLAS);
                  loop.function(operands, sizes, strides, loop.data);
              });
}

template <class T>
Matrix<T> matrix_of(const Tile& tile) {
    constexpr int64_t SIZE = sizeof(T);
    return {reinterpret_cast<const T*>(tile.data), tile.pitch / SIZE, tile.step / SIZE};
}

// Few results of many terms are cut along the terms, in a way that the shape alone decides.
int64_t partial_sums(int64_t m, int64_t k, int64_t n) {
    if (k < 1024 || m * n > 4 * AMPLE_PIECE || m * n * k < 16 * WORK_PER_THREAD) return 1;
    int64_t parts = 2;
    while (parts < 32 && k >= 1024 * parts && m * n * parts <= 8 * AMPLE_PIECE) parts *= 2;
    return parts;
}

template <class T>
void multiply_real(const Array& out, const Stack& a, const Stack& b, int64_t k, const void* bias) {
    int64_t batch = out.shape[0], m = out.shape[1], n = out.shape[2];
    T* results = reinterpret_cast<T*>(out.data);
    // Where every dim is long, BLAS's packing of both factors pays with the narrower vectors.
    bool vast = active_set == AVX2 && smaller(m, n) >= 1024 && k >= 256 && can_hold_blas_threads();
    bool in_blocks = suits_blocks(m, n) && !vast;
    int64_t parts = batch == 1 && can_share_products() ? partial_sums(m, k, n) : 1;
    Scratch scratch;
    T* sums = parts > 1 ? reinterpret_cast<T*>(scratch.reserve((parts - 1) * m * n, out.dtype))
                        : nullptr;
    auto product_of = [&](int64_t index) -> Product<T> {
        Matrix<T> addend{static_cast<const T*>(bias), 0};
        if (parts == 1) {
            return {results + index * m * n, n, matrix_of<T>(a[index]), matrix_of<T>(b[index]),
                    m, k, n, addend};
        }
        int64_t first = index * k / parts, end = (index + 1) * k / parts;
        return {index ? sums + (index - 1) * m * n : results, n,
                matrix_of<T>(a.first).from(0, first), matrix_of<T>(b.first).from(first, 0),
                m, end - first, n, index ? Matrix<T>{nullptr, 0} : addend};
    };
    in_pieces(batch * parts, m, k / parts, n, sizeof(T), in_blocks,
              [&](int64_t index, int64_t row, int64_t rows, int64_t column, int64_t columns) {
                  multiply_serially(product_of(index).part(row, rows, column, columns), in_blocks);
              });
    if (parts == 1) return;
    parallel_for(m, 3 * parts * m * n, [&](int64_t begin, int64_t end) {
        T* total = results + begin * n;
        for (int64_t part = 0; part < parts - 1; part++) {
            add_into<T>(total, 0, {total, 0}, {sums + (part * m + begin) * n, 0}, 1,
                        (end - begin) * n);
        }
    });
}

// A right factor of 16 bits is widened a panel at a time, which is used while it is in the cache.
void multiply_by_panels(const Array& out, const Stack& a, const Stack& b, int64_t k) {
    constexpr int64_t PANEL = 1 << 15;
    const int64_t m = out.shape[1], n = out.shape[2];
    const bool by_columns = magnitude(b.first.pitch) < magnitude(b.first.step);
    const bool in_blocks = suits_blocks(m, n);
    const int64_t most_terms = ceil_div(k, ceil_div(k, by_columns ? 1024 : 128));
    const int64_t most_columns = PANEL / most_terms / 32 * 32;
    in_pieces(out.shape[0], m, k, n, sizeof(float), in_blocks,
              [&](int64_t index, int64_t row, int64_t rows, int64_t first, int64_t columns) {
        alignas(64) float panel[PANEL];
        for (int64_t column = first; column < first + columns; column += most_columns) {
            const int64_t width = smaller(most_columns, first + columns - column);
            float* results = reinterpret_cast<float*>(out.data) + (index * m + row) * n + column;
            for (int64_t term = 0; term < k; term += most_terms) {
                const int64_t depth = smaller(most_terms, k - term);
                Tile part = b[index];
                part.data += term * part.pitch + column * part.step;
                if (by_columns) std::swap(part.step, part.pitch);
                const int64_t length = by_columns ? depth : width;
                transfer(dense_tile(panel, FLOAT32, length), part, width * depth / length, length);
                const Matrix<float> widened{panel, length};
                multiply_serially<float>({results, n, matrix_of<float>(a[index]).from(row, term),
                                          by_columns ? widened.transposed() : widened,
                                          rows, depth, width, {term ? results : nullptr, n}},
                                         in_blocks);
            }
        }
    });
}

void multiply_large(const Array& out, const Array& left, const Array& right, const void* bias) {
    Scratch scratch[2];
    Stack a = for_blas(left, out.dtype, scratch[0]);
    // With many rows, widening it whole is a small share of the work.
    if (is_narrow(right.dtype) && !bias && out.shape[1] <= 128 && out.shape[2] >= 32) {
        return multiply_by_panels(out, a, Stack(right), left.shape[2]);
    }
    Stack b = for_blas(right, out.dtype, scratch[1]);
    if (out.dtype == FLOAT32) return multiply_real<float>(out, a, b, left.shape[2], bias);
    if (out.dtype == FLOAT64) return multiply_real<double>(out, a, b, left.shape[2], bias);
    multiply_complex(out, a, b, left.shape[2]);
}

void multiply_small(const Array& out, const Array& left, const Array& right) {
    constexpr int64_t BAND = 32;  // Rows in one task.
    int64_t batch = out.shape[0], m = out.shape[1], k = left.shape[2], n = out.shape[2];
    int64_t size = itemsize(out.dtype);
    Scratch scratch[2];
    Stack a(left), b(right);
    if (n == 1) b.first.step = size;
    bool ready = right.dtype == out.dtype && b.first.step == size;
    if (!ready && k * n * size > BUFFER_BYTES) {
        b = repack(right, out.dtype, scratch[1]);
        b.first.step = size;
    }
    if (left.dtype != out.dtype) a = repack(left, out.dtype, scratch[0]);
    int64_t bands = ceil_div(m, BAND);
    parallel_for(batch * bands, out.numel * (k + 2) * size / 4, [&](int64_t begin, int64_t end) {
        alignas(64) char buffer[BUFFER_BYTES];
        int64_t index = begin ? begin / bands : 0, row = (begin - index * bands) * BAND;
        for (int64_t count = end - begin; count > 0; index++, row = 0) {
            int64_t rows = smaller(count * BAND, m - row);
            Tile band = a[index];
            band.data += row * band.pitch;
            multiply_directly(out.data + (index * m + row) * n * size, band,
                              readable(b[index], out.dtype, buffer, k, n), rows, k, n);
            count -= ceil_div(rows, BAND);
        }
    });
}

bool is_large(int dtype, int64_t m, int64_t k, int64_t n, bool transposed) {
    if (dtype == INT64 || dtype >= COMPLEX64) return dtype != INT64;
    bool gains = transposed || (active_set == AVX512 && n * itemsize(dtype) >= 128);
    if (gains && k >= 16 && m * k * n > BLOCKED_PRODUCT && suits_blocks(m, n)) return true;
    if (k == 1) return false;  // NumPy makes outer products without BLAS, and slowly.
    // A long sum into few results is one chain of additions in our loop, where BLAS has several.
    if (m * k * n <= TINY_PRODUCT) return k > 32 && n < 8;
    return m * k * n > SMALL_PRODUCT || m < 8 || k > 256 || n * itemsize(dtype) < 64;
}

template <class T>
void add_bias(const Array& out, const void* bias) {
    T* results = reinterpret_cast<T*>(out.data);
    int64_t n = out.shape[2];
    add_into<T>(results, n, {results, n}, {static_cast<const T*>(bias), 0},
                out.shape[0] * out.shape[1], n);
}

// `out` has the dtype to compute in, which may be wider than the factors'.
void multiply(const Array& out, const Array& left, const Array& right, const void* bias) {
    int64_t m = out.shape[1], k = left.shape[2], n = out.shape[2];
    bool ready = left.dtype == out.dtype && (right.strides[2] == 1 || n == 1);
    if (k == 0) {
        memset(out.data, 0, out.numel * itemsize(out.dtype));
    } else if (is_large(out.dtype, m, k, n, right.strides[2] != 1)) {
        return multiply_large(out, left, right, bias);
    } else if (ready && out.shape[0] == 1 && m * k * n <= SMALL_PRODUCT) {
        multiply_directly(out.data, Stack(left).first, Stack(right).first, m, k, n);
    } else {
        multiply_small(out, left, right);
    }
    if (bias) out.dtype == FLOAT32 ? add_bias<float>(out, bias) : add_bias<double>(out, bias);
}

}  // namespace

void matmul(const Array& out, const Array& left, const Array& right, const void* bias) {
    if (out.numel == 0 || (!bias && tiny::matmul(out, left, right))) return;
    if (out.dtype == lane_dtype(out.dtype)) {
        multiply(out, left, right, bias);
    } else {
        Scratch scratch;
        Array wide = scratch.like(out, lane_dtype(out.dtype));
        multiply(wide, left, right, nullptr);
        copy(out, wide);
    }
}

}  // namespace cygrad::cpu
