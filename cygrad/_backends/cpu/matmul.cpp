// Chooses how to multiply matrices, and lays the operands out for it.
#include "blas_threads.h"
#include "kernels.h"
#include "scratch.h"
#include "small_matmul.h"
#include "thread_pool.h"
#include "walk.h"

namespace cygrad::cpu {
namespace {

// Sizes of products, in multiplications. Up to the first two, packing and calling cost BLAS more
// than it gains. Up to the third it uses one thread, whether it is held or not.
constexpr int64_t TINY_PRODUCT = 4096, SMALL_PRODUCT = 1 << 17, SERIAL_PRODUCT = 1 << 18;
// OpenBLAS has buffers for only so many callers.
constexpr int64_t MAX_BLAS_CALLERS = 64;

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
    stack = repack(array, dtype, scratch);
    suit_blas(stack.first, rows, cols);
    return stack;
}

// A cut of one result into rectangles, near to squares so that they pack the least.
struct Grid {
    int64_t down = 1, across = 1, height, width;

    Grid(int64_t m, int64_t n, int64_t pieces) : height(m), width(n) {
        if (pieces == 1) return;
        for (int64_t cuts = 1; cuts <= pieces; cuts++) {
            if (pieces % cuts == 0 && m / cuts + n / (pieces / cuts) <= m / down + n / across) {
                down = cuts;
                across = pieces / cuts;
            }
        }
        height = ceil_div(m, down * 8) * 8;
        width = ceil_div(n, across * 8) * 8;
        down = ceil_div(m, height);
        across = ceil_div(n, width);
    }
};

void multiply_with_blas(const Array& out, const Array& left, const Array& right) {
    int64_t batch = out.shape[0], m = out.shape[1], k = left.shape[2], n = out.shape[2];
    int64_t size = itemsize(out.dtype);
    Scratch scratch[2];
    Stack a = for_blas(left, out.dtype, scratch[0]), b = for_blas(right, out.dtype, scratch[1]);
    const MatmulLoop& loop = matmul_loops[out.dtype];
    const intptr_t strides[] = {
        0, 0, 0, a.first.pitch, a.first.step, b.first.pitch, b.first.step, n * size, size,
    };
    int64_t work = batch * (m * n * k / 2 + m * k + k * n + m * n) * (size / 4);
    int64_t threads = smaller(thread_count(), smaller(work / WORK_PER_THREAD, MAX_BLAS_CALLERS));
    if (threads < 2 || (!can_hold_blas_threads() && m * n * k > SERIAL_PRODUCT)) threads = 1;
    bool batch_suffices = batch >= 4 * threads || batch % threads == 0;
    Grid grid(m, n, batch_suffices ? 1 : threads);
    int64_t pieces = grid.down * grid.across, tasks = batch * pieces;
    int64_t shares = threads == 1 ? 1 : smaller(tasks, MAX_BLAS_CALLERS);
    parallel_for(shares, work, [&](int64_t begin, int64_t end) {
        for (int64_t task = begin * tasks / shares; task < end * tasks / shares; task++) {
            int64_t index = task / pieces, piece = task % pieces;
            int64_t row = piece / grid.across * grid.height, col = piece % grid.across * grid.width;
            char* operands[] = {a[index].data + row * a.first.pitch,
                                b[index].data + col * b.first.step,
                                out.data + ((index * m + row) * n + col) * size};
            const intptr_t sizes[] = {1, smaller(grid.height, m - row), k,
                                      smaller(grid.width, n - col)};
            loop.function(operands, sizes, strides, loop.data);
        }
    });
}

void multiply_without_blas(const Array& out, const Array& left, const Array& right) {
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

bool prefers_blas(int dtype, int64_t m, int64_t k, int64_t n) {
    if (dtype == INT64 || dtype >= COMPLEX64) return dtype != INT64;
    if (k == 1) return false;  // NumPy makes outer products without BLAS, and slowly.
    // A long sum into few results is one chain of additions in our loop, where BLAS has several.
    if (m * k * n <= TINY_PRODUCT) return k > 32 && n < 8;
    return m * k * n > SMALL_PRODUCT || m < 8 || k > 256 || n * itemsize(dtype) < 64;
}

// `out` has the dtype to compute in.
void multiply(const Array& out, const Array& left, const Array& right) {
    int64_t m = out.shape[1], k = left.shape[2], n = out.shape[2];
    if (prefers_blas(out.dtype, m, k, n)) return multiply_with_blas(out, left, right);
    bool ready = left.dtype == out.dtype && (right.strides[2] == 1 || n == 1);
    if (ready && out.shape[0] == 1 && m * k * n <= SMALL_PRODUCT) {
        return multiply_directly(out.data, Stack(left).first, Stack(right).first, m, k, n);
    }
    multiply_without_blas(out, left, right);
}

}  // namespace

void matmul(const Array& out, const Array& left, const Array& right) {
    if (out.numel == 0) return;
    if (left.shape[2] == 0) {
        memset(out.data, 0, out.numel * itemsize(out.dtype));
    } else if (out.dtype == COMPLEX64 || out.dtype == lane_dtype(out.dtype)) {
        multiply(out, left, right);
    } else {
        Scratch scratch;
        Array wide = scratch.like(out, lane_dtype(out.dtype));
        multiply(wide, left, right);
        copy(out, wide);
    }
}

}  // namespace cygrad::cpu
