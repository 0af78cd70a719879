// The QR factors of each matrix, or the reflections that make Q.
#include "kernels/linalg/batches.h"
#include "kernels/linalg/tiny.h"

namespace cygrad::cpu::linalg {
namespace {

Effort effort_of(const Array* matrices) {
    Sizes sizes(matrices);
    return {sizes.count, sizes.cube(), false};
}

// Factors matrices of one size in place. LAPACK gets zeros for what is not finite, and what
// depends on that becomes NaN afterwards.
template <class T>
class Reflector {
public:
    Reflector(int64_t m, int64_t n, Workspace& workspace)
        : m_(m), n_(n), size_(lapack::workspace<T>([&](T* answer) {
              lapack::Integer info;
              lapack::call<T>(lapack::GEQRF, m, n, answer, m, answer, answer, -1, &info);
          })),
          work_(workspace.add<T>(size_)), lost_(workspace.add<bool>(n)) {}

    // Returns the first reflection that is spoilt, or a number beyond all rows and columns.
    int64_t factor(const View<T>& packed, T* scales, double* room) const {
        bool* lost = lost_.in(room);
        int64_t first = std::max(m_, n_);
        for (int64_t j = n_ - 1; j >= 0; j--) {
            lost[j] = !is_finite(&packed(0, j), m_);
            if (lost[j]) std::fill_n(&packed(0, j), m_, T());
            if (lost[j] && j < count()) first = j;
        }
        lapack::Integer info;
        lapack::call<T>(lapack::GEQRF, m_, n_, packed.data, m_, scales, work_.in(room), size_, &info);
        return first;
    }

    void spoil(const View<T>& packed, T* scales, int64_t first, double* room) const {
        for (int64_t j = 0; j < n_; j++) {
            int64_t top = lost_.in(room)[j] ? 0 : j >= first ? first : packed.rows;
            for (int64_t i = top; i < packed.rows; i++) packed(i, j) = not_a_number<T>();
        }
        for (int64_t j = first; j < count(); j++) scales[j] = not_a_number<T>();
    }

private:
    // A real reflection of one element is the identity, whatever that element is.
    int64_t count() const { return std::min(m_ - !IS_COMPLEX<T>, n_); }

    int64_t m_, n_, size_;
    Workspace::Part<T> work_;
    Workspace::Part<bool> lost_;
};

void lapack_reflectors(Out factors, DenseOut all_scales, In matrices) {
    Batch in(matrices), out(factors);
    int64_t m = lapack::counted(in.rows), n = lapack::counted(in.columns), k = std::min(m, n);
    in.require_by_columns(factors, m, n);
    in.require_beside(all_scales, matrices->dtype, {k});
    with_blas_type(matrices->dtype, [&](auto zero) {
        typedef decltype(zero) T;
        Workspace workspace;
        Reflector<T> reflector(m, n, workspace);
        for_each_matrix(effort_of(matrices.array), workspace, [&](int64_t index, double* room) {
            View<T> packed = out.at<T>(index);
            T* scales = all_scales.data<T>() + index * k;
            packed.fill_from(in.at<T>(index));
            reflector.spoil(packed, scales, reflector.factor(packed, scales, room), room);
        });
    });
}
CYGRAD_KERNEL(lapack_reflectors).dtypes(BLAS_DTYPES).plan([](const Launch& launch, Routine& routine) {
    return effort_of(launch.operands[2]).plan(routine);
});

template <class T>
void factor_all(const Batch& in, const Batch& qs, const Batch& rs) {
    int64_t m = in.rows, n = in.columns, k = std::min(m, n), width = qs.columns;
    int64_t size = lapack::workspace<T>([&](T* answer) {
        lapack::Integer info;
        lapack::call<T>(lapack::ORGQR, m, width, k, answer, m, answer, answer, -1, &info);
    });
    Workspace workspace;
    Reflector<T> reflector(m, n, workspace);
    auto work = workspace.add<T>(size), scales = workspace.add<T>(k);
    for_each_matrix(effort_of(&in.array), workspace, [&](int64_t index, double* room) {
        View<T> q = qs.at<T>(index), r = rs.at<T>(index);
        // Whichever factor has room for the whole matrix holds it first.
        View<T> packed = m >= n ? q.some_columns(0, n) : r;
        packed.fill_from(in.at<T>(index));
        int64_t first = reflector.factor(packed, scales.in(room), room);
        m >= n ? r.fill_from(packed) : q.fill_from(packed);
        lapack::Integer info;
        lapack::call<T>(lapack::ORGQR, m, width, k, q.data, m, scales.in(room), work.in(room), size,
                        &info);
        for (int64_t j = first; j < width; j++) std::fill_n(&q(0, j), m, not_a_number<T>());
        reflector.spoil(r, scales.in(room), first, room);
        for (int64_t j = 0; j < k; j++) std::fill_n(&r(j, j) + 1, width - 1 - j, T());
    });
}

void lapack_qr(Out q, Out r, In matrices, bool complete) {
    Batch in(matrices);
    int64_t m = lapack::counted(in.rows), n = lapack::counted(in.columns);
    int64_t width = complete ? m : std::min(m, n);
    in.require_by_columns(q, m, width);
    in.require_by_columns(r, width, n);
    if (tiny::suits(matrices.array, 1) && tiny::qr(q, r, matrices)) return;
    with_blas_type(matrices->dtype, [&](auto zero) {
        factor_all<decltype(zero)>(in, Batch(q), Batch(r));
    });
}
CYGRAD_KERNEL(lapack_qr).dtypes(BLAS_DTYPES).plan([](const Launch& launch, Routine& routine) {
    effort_of(launch.operands[2]).plan(routine);
    routine.work = std::max(routine.work, launch.operands[0] ? launch.operands[0]->numel : 0);
    return true;
});

}  // namespace
}  // namespace cygrad::cpu::linalg
