// Products of tiny matrices, whose rows are too short to fill a vector.
#include <array>

#include "kernels/linalg/lanes.h"

namespace cygrad::cpu::tiny {
namespace {

template <bool COMPLEX>
void multiply(const Stack& out, const Stack& left, const Stack& right) {
    const int m = out.rows, k = left.columns, n = out.columns;
    const int64_t work = (COMPLEX ? 4 : 1) * (m * k * n / 4 + 2 * (m * k + k * n + m * n));
    auto parts = [](const Stack& stack) {
        return COMPLEX ? std::array{stack.part(false), stack.part(true)} : std::array{stack, stack};
    };
    const auto outs = parts(out), lefts = parts(left), rights = parts(right);
    for_lanes(out, work, [&](auto lanes) CYGRAD_INLINE_LAMBDA {
        typedef typename decltype(lanes)::V V;
        Square<V> a[1 + COMPLEX], b[1 + COMPLEX], c[1 + COMPLEX];
        for (int part = 0; part <= COMPLEX; part++) {
            lanes.read(a[part], lefts[part]), lanes.read(b[part], rights[part]);
        }
        for (int i = 0; i < m; i++) {
            for (int j = 0; j < n; j++) {
                V real{}, imaginary{};
                for (int term = 0; term < k; term++) {
                    real += a[0][i][term] * b[0][term][j];
                    if constexpr (COMPLEX) {
                        real -= a[1][i][term] * b[1][term][j];
                        imaginary += a[0][i][term] * b[1][term][j] + a[1][i][term] * b[0][term][j];
                    }
                }
                c[COMPLEX][i][j] = imaginary, c[0][i][j] = real;
            }
        }
        for (int part = 0; part <= COMPLEX; part++) lanes.write(outs[part], c[part]);
    });
}

// A batch of one matrix goes with any other.
Stack repeated(const Array& array) {
    Stack stack(array);
    if (stack.count == 1) stack.stride = 0;
    return stack;
}

}  // namespace

bool matmul(const Array& out, const Array& left, const Array& right) {
    const int dtype = out.dtype;
    if (out.shape[0] < SEVERAL || !fits(&left) || !fits(&right)) return false;
    if (left.dtype != dtype || right.dtype != dtype || !(BLAS_DTYPES >> dtype & 1)) return false;
    const bool complex = !(REALS >> dtype & 1);
    // Longer rows that are adjacent in memory are multiplied as they lie.
    if (!complex && out.shape[2] >= 4 && (right.strides[2] == 1 || out.shape[2] > 6)) return false;
    (complex ? multiply<true> : multiply<false>)(out, repeated(left), repeated(right));
    return true;
}

}  // namespace cygrad::cpu::tiny
