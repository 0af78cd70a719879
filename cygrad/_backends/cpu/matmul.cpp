// Chooses how to multiply matrices, and lays the operands out for it.
#include "kernels.h"
#include "scratch.h"
#include "small_matmul.h"
#include "thread_pool.h"
#include "walk.h"

namespace cygrad::cpu {
namespace {

// Sizes of products, in multiplications. Up to the first, a call of BLAS is mostly overhead.
// Up to the second BLAS uses one thread, so a batch can be shared among ours.
constexpr int64_t DIRECT_PRODUCT = 4096, SERIAL_PRODUCT = 1 << 18;

// A batch of matrices.
struct Stack {
    Tile first;
    int64_t stride;  // In bytes.

    explicit Stack(const Array& array)
        : first{array.data, broadcast_stride(array, 2, 3), broadcast_stride(array, 1, 3), array.dtype},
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
    if (array.dtype == dtype && suit_blas(stack.first, array.shape[1], array.shape[2])) return stack;
    stack = repack(array, dtype, scratch);
    suit_blas(stack.first, array.shape[1], array.shape[2]);
    return stack;
}

void multiply_with_blas(const Array& out, const Array& left, const Array& right) {
    int64_t batch = out.shape[0], m = out.shape[1], k = left.shape[2], n = out.shape[2];
    int64_t size = itemsize(out.dtype);
    Scratch scratch[2];
    Stack a = for_blas(left, out.dtype, scratch[0]), b = for_blas(right, out.dtype, scratch[1]);
    const MatmulLoop& loop = matmul_loops[out.dtype];
    const intptr_t strides[] = {a.stride,      b.stride,     m * n * size, a.first.pitch, a.first.step,
                                b.first.pitch, b.first.step, n * size,     size};
    int64_t work = m * n * k <= SERIAL_PRODUCT ? out.numel * k * size / 8 : 0;
    parallel_for(batch, work, [&](int64_t begin, int64_t end) {
        char* operands[] = {a[begin].data, b[begin].data, out.data + begin * m * n * size};
        const intptr_t sizes[] = {end - begin, m, k, n};
        loop.function(operands, sizes, strides, loop.data);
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

// `out` has the dtype to compute in.
void multiply(const Array& out, const Array& left, const Array& right) {
    int64_t k = left.shape[2], product = out.shape[1] * k * out.shape[2];
    // NumPy makes outer products without BLAS, and slowly. A long sum into few results is one
    // chain of additions in the direct loop, where BLAS has several.
    bool small = k == 1 || (product <= DIRECT_PRODUCT && (k <= 32 || out.shape[2] >= 8));
    if (out.dtype == INT64 || (out.dtype < COMPLEX64 && small)) {
        multiply_without_blas(out, left, right);
    } else {
        multiply_with_blas(out, left, right);
    }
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
