#include "kernels/matmul/product.h"

#include <algorithm>
#include <new>

#include "kernels/basics.h"
#include "kernels/matmul/blocked_matmul.h"
#include "runtime/blas_threads.h"
#include "runtime/simd.h"

namespace cygrad::cpu {
namespace {

template <class T>
struct AddInto {
    template <int BYTES>
    CYGRAD_INLINE static void run(T* out, int64_t pitch, Matrix<T> terms, Matrix<T> addend,
                                  int64_t m, int64_t n) {
        for (int64_t row = 0; row < m; row++, out += pitch) {
            const T *first = terms.from(row, 0).data, *second = addend.from(row, 0).data;
            if (addend.step) {
                CYGRAD_INDEPENDENT
                for (int64_t i = 0; i < n; i++) out[i] = first[i] + second[i];
            } else {
                const T shift = *second;
                CYGRAD_INDEPENDENT
                for (int64_t i = 0; i < n; i++) out[i] = first[i] + shift;
            }
        }
    }
};

template <class T>
void call_blas(const Product<T>& p, T* out, int64_t pitch) {
    constexpr intptr_t SIZE = sizeof(T);
    char* operands[] = {(char*)p.left.data, (char*)p.right.data, (char*)out};
    const intptr_t sizes[] = {1, p.m, p.k, p.n};
    intptr_t strides[] = {
        0, 0, 0, p.left.pitch, p.left.step, p.right.pitch, p.right.step, pitch, 1,
    };
    for (intptr_t& stride : strides) stride *= SIZE;
    const MatmulLoop& loop = matmul_loops[SIZE == 4 ? FLOAT32 : FLOAT64];
    SerialBlas serial(NUMPY_BLAS);
    loop.function(operands, sizes, strides, loop.data);
}

// NumPy's loop can only overwrite, so a product that accumulates passes through other memory.
template <class T>
void accumulate_with_blas(const Product<T>& p) {
    constexpr int64_t FEW = 1024;
    T few[FEW];
    T* many = p.m * p.n > FEW ? new (std::nothrow) T[p.m * p.n] : nullptr;
    if (many || p.m * p.n <= FEW) {
        call_blas(p, many ? many : few, p.n);
        add_into(p.out, p.pitch, {many ? many : few, p.n}, p.addend, p.m, p.n);
        delete[] many;
        return;
    }
    for (int64_t row = 0; row < p.m; row++) {
        for (int64_t column = 0; column < p.n; column += FEW) {
            accumulate_with_blas(p.part(row, 1, column, std::min(FEW, p.n - column)));
        }
    }
}

}  // namespace

template <class T>
void add_into(T* out, int64_t pitch, Matrix<T> terms, Matrix<T> addend, int64_t m, int64_t n) {
    Versions<AddInto<T>>::call_for(n * sizeof(T), out, pitch, terms, addend, m, n);
}

bool suits_blocks(int64_t m, int64_t n) { return multiplies_in_blocks && m > 1 && n > 1; }

bool can_share_products() { return multiplies_in_blocks || can_hold_blas_threads(); }

template <class T>
void multiply_serially(const Product<T>& p, bool in_blocks) {
    if (in_blocks && multiply_in_blocks(p)) return;
    if (p.addend.data == p.out) return accumulate_with_blas(p);
    call_blas(p, p.out, p.pitch);
    if (p.addend.data) add_into(p.out, p.pitch, {p.out, p.pitch}, p.addend, p.m, p.n);
}

template void add_into(float*, int64_t, Matrix<float>, Matrix<float>, int64_t, int64_t);
template void add_into(double*, int64_t, Matrix<double>, Matrix<double>, int64_t, int64_t);
template void multiply_serially(const Product<float>&, bool);
template void multiply_serially(const Product<double>&, bool);

}  // namespace cygrad::cpu
