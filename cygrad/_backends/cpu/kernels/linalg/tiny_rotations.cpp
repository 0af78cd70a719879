// The orthogonal factorisations of tiny matrices, by Householder's reflections and Jacobi's rotations.
#include "kernels/linalg/lanes.h"

namespace cygrad::cpu::tiny {
namespace {

constexpr int MOST_SWEEPS = 40;  // They converge quadratically, and seldom need 8.

template <class V>
struct Rotation {
    V cosine, sine;

    CYGRAD_INLINE void turn(V& a, V& b) const {
        const V first = a, second = b;
        a = cosine * first - sine * second, b = sine * first + cosine * second;
    }
    CYGRAD_INLINE void turn_rows(Square<V> matrix, int n, int p, int q) const {
        for (int j = 0; j < n; j++) turn(matrix[p][j], matrix[q][j]);
    }
    CYGRAD_INLINE void turn_columns(Square<V> matrix, int n, int p, int q) const {
        for (int i = 0; i < n; i++) turn(matrix[i][p], matrix[i][q]);
    }
};

// The rotation whose cosine is to its sine as `x` to `y`, or none where it is not `wanted`.
template <class L, class V = typename L::V>
CYGRAD_INLINE Rotation<V> towards(const V& x, const V& y, const typename L::Mask& wanted) {
    const V size = L::with_sign(L::larger(L::abs(x), L::abs(y)), x), along = x / size,
            across = y / size;
    const V length = L::sqrt(along * along + across * across);
    return {wanted ? along / length : L::all(1), wanted ? across / length : V{}};
}

// What Jacobi's method does alike for eigenvalues and singular values.
template <class L>
struct Jacobi {
    typedef typename L::V V;
    typedef typename L::Mask Mask;
    static constexpr typename L::Real EPSILON = std::numeric_limits<typename L::Real>::epsilon();

    const int n;
    Square<V> a, values;  // The values make a column.
    V unit;
    Mask finite;

    CYGRAD_INLINE explicit Jacobi(int n) : n(n) {}

    // Brings the largest element near 1. A matrix that is not finite becomes zeros.
    CYGRAD_INLINE void normalise(int rows) {
        V peak{}, zero{};
        for (int i = 0; i < rows; i++) {
            for (int j = 0; j < n; j++) peak = L::larger(L::abs(a[i][j]), peak), zero += a[i][j] * 0;
        }
        finite = zero == 0, unit = L::power_near(peak);
        for (int i = 0; i < rows; i++) {
            for (int j = 0; j < n; j++) a[i][j] = finite ? a[i][j] / unit : V{};
        }
    }

    // Calls `rotate(p, q, open)` until nothing beside the diagonal matters in any lane.
    template <class Rotate>
    CYGRAD_INLINE void sweep(const Rotate& rotate) {
        bool moved = true;
        for (int round = 0; moved && round < MOST_SWEEPS; round++) {
            moved = false;
            for (int p = 0; p < n; p++) {
                for (int q = p + 1; q < n; q++) {
                    V beside = L::larger(L::abs(a[p][q]), L::abs(a[q][p]));
                    V least = -L::larger(-L::abs(a[p][p]), -L::abs(a[q][q]));
                    Mask open = beside > (least + EPSILON * EPSILON) * (EPSILON / 2);
                    if (L::any(open)) rotate(p, q, open), moved = true;
                }
            }
        }
    }

    // Makes the block at p and q diagonal, which is symmetric, and turns the rest with it.
    CYGRAD_INLINE Rotation<V> diagonalise(int p, int q, const Mask& open) {
        const V beside = a[p][q], first = a[p][p], second = a[q][q], other = a[q][p];
        const V ratio = (second - first) / (2 * beside), size = L::abs(ratio);
        V tangent = L::with_sign(1 / (size + L::sqrt(size * size + 1)), ratio);
        tangent = (open & (beside != 0)) ? tangent : V{};
        const V cosine = 1 / L::sqrt(tangent * tangent + 1);
        const Rotation<V> rotation{cosine, tangent * cosine};
        rotation.turn_rows(a, n, p, q), rotation.turn_columns(a, n, p, q);
        a[p][p] = first - tangent * beside, a[q][q] = second + tangent * beside;
        a[p][q] = open ? V{} : beside, a[q][p] = open ? V{} : other;
        return rotation;
    }

    // Calls `swap(mask, p, q)` for the vectors that go with the values.
    template <class Swap>
    CYGRAD_INLINE void sort(bool descending, const Swap& swap) {
        for (int p = 0; p < n; p++) {
            for (int q = p + 1; q < n; q++) {
                V &first = values[p][0], &second = values[q][0];
                const Mask wrong = descending ? first < second : first > second;
                L::swap_where(wrong, first, second), swap(wrong, p, q);
            }
        }
    }

    CYGRAD_INLINE void write(const L& lanes, const Stack& stack, Square<V> results) const {
        for (int i = 0; i < stack.rows && L::any(~finite); i++) {
            for (int j = 0; j < stack.columns; j++)
                results[i][j] = finite ? results[i][j] : L::all(NAN);
        }
        lanes.write(stack, results);
    }
};

int64_t work_of(const Stack& stack) { return 8 * stack.rows * stack.rows * (stack.columns + 8); }

}  // namespace

void eigh(Operand values, Operand vectors, Operand statuses, Operand matrices) {
    const Stack in(matrices), of_values(values, 1), of_vectors(vectors ? vectors : matrices);
    const int n = in.rows, wanted = vectors ? n : 0;
    for_lanes(in, work_of(in), [&](auto lanes) CYGRAD_INLINE_LAMBDA {
        typedef decltype(lanes) L;
        typedef typename L::V V;
        Jacobi<L> jacobi(n);
        Square<V> basis;
        lanes.read(jacobi.a, in), L::set_identity(basis, wanted);
        for (int i = 0; i < n; i++) {
            for (int j = 0; j < i; j++) jacobi.a[j][i] = jacobi.a[i][j];
        }
        jacobi.normalise(n);
        jacobi.sweep([&](int p, int q, const auto& open) CYGRAD_INLINE_LAMBDA {
            jacobi.diagonalise(p, q, open).turn_columns(basis, wanted, p, q);
        });
        for (int i = 0; i < n; i++) jacobi.values[i][0] = jacobi.a[i][i] * jacobi.unit;
        jacobi.sort(false, [&](const auto& wrong, int p, int q) CYGRAD_INLINE_LAMBDA {
            for (int i = 0; i < wanted; i++) L::swap_where(wrong, basis[i][p], basis[i][q]);
        });
        jacobi.write(lanes, of_values, jacobi.values);
        if (wanted) jacobi.write(lanes, of_vectors, basis);
        lanes.write_each(statuses.data<int32_t>(), V{});
    });
}

// Rotations from both sides keep both bases whole, whatever the rank is.
void svd(Operand left, Operand values, Operand right, Operand statuses, Operand matrices,
         int32_t not_finite) {
    // A wide matrix is transposed, and its bases change places.
    const bool wide = matrices.size(-2) < matrices.size(-1);
    const Stack in = Stack(matrices).transposed(wide), of_values(values, 1);
    const Stack us(left ? left : matrices), vs = Stack(left ? right : matrices).transposed();
    const Stack &of_left = wide ? vs : us, &of_right = wide ? us : vs;
    const int m = in.rows, n = in.columns, height = left ? m : 0, wanted = left ? n : 0;
    for_lanes(in, 2 * work_of(in), [&](auto lanes) CYGRAD_INLINE_LAMBDA {
        typedef decltype(lanes) L;
        typedef typename L::V V;
        Jacobi<L> jacobi(n);
        auto& a = jacobi.a;
        Square<V> u, v;
        lanes.read(a, in), L::set_identity(u, height), L::set_identity(v, wanted);
        jacobi.normalise(m);
        // Rotations of the rows leave nothing below the leading square.
        for (int p = 0; p < n; p++) {
            for (int q = p + 1; q < m && m > n; q++) {
                const Rotation<V> rotation = towards<L>(a[p][p], -a[q][p], a[q][p] != 0);
                rotation.turn_rows(a, n, p, q), rotation.turn_columns(u, height, p, q);
                a[q][p] = V{};
            }
        }
        jacobi.sweep([&](int p, int q, const auto& open) CYGRAD_INLINE_LAMBDA {
            // A first rotation of the rows makes the block symmetric.
            const V skew = a[p][q] - a[q][p];
            const Rotation<V> first = towards<L>(a[p][p] + a[q][q], skew, open & (skew != 0));
            first.turn_rows(a, n, p, q), first.turn_columns(u, height, p, q);
            const Rotation<V> second = jacobi.diagonalise(p, q, open);
            second.turn_columns(u, height, p, q), second.turn_columns(v, wanted, p, q);
        });
        for (int j = 0; j < n; j++) {
            jacobi.values[j][0] = L::abs(a[j][j]) * jacobi.unit;
            for (int i = 0; i < height; i++) u[i][j] = a[j][j] < 0 ? -u[i][j] : u[i][j];
        }
        jacobi.sort(true, [&](const auto& wrong, int p, int q) CYGRAD_INLINE_LAMBDA {
            for (int i = 0; i < height; i++) L::swap_where(wrong, u[i][p], u[i][q]);
            for (int i = 0; i < wanted; i++) L::swap_where(wrong, v[i][p], v[i][q]);
        });
        jacobi.write(lanes, of_values, jacobi.values);
        if (wanted) jacobi.write(lanes, of_left, u), jacobi.write(lanes, of_right, v);
        lanes.write_each(statuses.data<int32_t>(), jacobi.finite ? V{} : L::all(not_finite));
    });
}

// With LAPACK's signs: a column is reflected away from its own first element, unless it has no other.
bool qr(Operand q, Operand r, Operand matrices) {
    const Stack in(matrices), of_q(q), of_r(r);
    const int m = in.rows, n = in.columns, steps = std::min(m - 1, n), width = of_q.columns;
    std::atomic<bool> finite{true};
    for_lanes(in, work_of(in) / 4, [&](auto lanes) CYGRAD_INLINE_LAMBDA {
        typedef decltype(lanes) L;
        typedef typename L::V V;
        Square<V> a, basis;
        V scales[MOST], zero{};
        lanes.read(a, in), L::set_identity(basis, m);
        auto reflect = [&](Square<V> target, int step, int first, int end) CYGRAD_INLINE_LAMBDA {
            for (int j = first; j < end; j++) {
                V along = target[step][j];
                for (int i = step + 1; i < m; i++) along += a[i][step] * target[i][j];
                target[step][j] -= along *= scales[step];
                for (int i = step + 1; i < m; i++) target[i][j] -= along * a[i][step];
            }
        };
        for (int step = 0; step < steps; step++) {
            V peak{};
            for (int i = step + 1; i < m; i++) peak = L::larger(L::abs(a[i][step]), peak);
            const V unit = L::power_near(L::larger(L::abs(a[step][step]), peak));
            V head = a[step][step] / unit, squares = head * head;
            for (int i = step + 1; i < m; i++) a[i][step] /= unit, squares += a[i][step] * a[i][step];
            const V image = L::with_sign(L::sqrt(squares), -head);
            const V inverse = peak == 0 ? V{} : 1 / (head - image);
            scales[step] = peak == 0 ? V{} : (image - head) / image;
            a[step][step] = peak == 0 ? a[step][step] : image * unit;
            for (int i = step + 1; i < m; i++) a[i][step] *= inverse;
            reflect(a, step, step + 1, n);
        }
        for (int step = steps; step--;) reflect(basis, step, step, width);
        for (int i = 0; i < m; i++) {
            for (int j = 0; j < n; j++) zero += a[i][j] * 0, a[i][j] = j < i ? V{} : a[i][j];
        }
        if (L::any(zero != 0)) finite = false;
        lanes.write(of_q, basis), lanes.write(of_r, a);
    });
    return finite;
}

}  // namespace cygrad::cpu::tiny
