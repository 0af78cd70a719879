// The quotients in the gradients of eigenvectors and singular vectors. `ties.py` explains their
// cases. Here only the pairs that are tied pay for telling them apart.
#include "kernels/linalg/batches.h"

namespace cygrad::cpu::linalg {
namespace {

template <class R>
R larger(R a, R b) {
    return a > b || std::isnan(a) ? a : b;
}

template <class T>
RealOf<T> peak_of(const T* values, int64_t count, int64_t step = 1) {
    RealOf<T> peak = 0;
    for (int64_t i = 0; i < count; i++) peak = larger(peak, std::abs(values[i * step]));
    return peak;
}

// The values of one matrix, and what the loss says of them and of their vectors.
template <class T>
class Spectrum {
    typedef RealOf<T> R;
    static constexpr double EPSILON = std::numeric_limits<R>::epsilon();

public:
    const R* values;
    R closeness, flatness;

    Spectrum(int64_t index, int64_t k, Operand all_values, Operand slopes, Operand grad,
             Operand other, R* room)
        : values(all_values.data<R>() + index * k),
          slopes_(slopes ? slopes.data<R>() + index * k : nullptr), grads_{grad, other},
          index_(index), noises_(room) {
        closeness = peak_of(values, k) * R(std::cbrt(EPSILON * EPSILON));
        flatness = slopes_ ? peak_of(slopes_, k) * rounding(k) : 0;
    }

    R slope(int64_t i) const { return slopes_ ? slopes_[i] : 0; }
    bool is_unused(int64_t i) const { return std::abs(slope(i)) <= flatness; }
    bool is_idle_zero(int64_t i) const { return values[i] <= closeness && is_unused(i); }

    R noise(int64_t i) {
        if (!has_noises_) measure_noises();
        return noises_[i];
    }

private:
    static R rounding(int64_t count) { return R(16 * EPSILON * std::sqrt(count)); }

    void measure_noises() {
        int64_t count = grads_[0]->shape[grads_[0]->ndim - 1];
        std::fill_n(noises_, count, 0);
        for (Operand each : grads_) {
            if (!each) continue;
            View<T> grad = Batch(each).at<T>(index_);
            for (int64_t j = 0; j < count; j++) {
                noises_[j] += peak_of(&grad(0, j), grad.rows, grad.pitch) * R(std::sqrt(grad.rows));
            }
        }
        for (int64_t j = 0; j < count; j++) noises_[j] *= rounding(count);
        has_noises_ = true;
    }

    const R* slopes_;
    Operand grads_[2];
    int64_t index_;
    R* noises_;
    bool has_noises_ = false;
};

template <class T>
bool is_generic(T inner, T first_weight, T second_weight, RealOf<T> noise) {
    return std::abs(inner) > noise && std::abs(std::real(first_weight - second_weight)) > noise;
}

// Calls `body(quotient, numerator, spectrum, index)` for each matrix. The gradients of the vectors
// have `width` columns.
template <class Body>
void divide_all(Operand quotients, Operand numerators, Operand values, Operand slopes, Operand grad,
                Operand other, int64_t width, const Body& body) {
    Batch in(numerators), out(quotients);
    quotients.require_like(numerators);
    for (Operand each : {grad, other}) {
        if (each) in.require_beside(each, numerators->dtype, {each.size(-2), width});
    }
    with_blas_type(numerators->dtype, [&](auto zero) {
        typedef decltype(zero) T;
        for (Operand each : {values, slopes}) in.require_beside(each, DTYPE<RealOf<T>>, {in.columns});
        Workspace workspace;
        auto noises = workspace.add<RealOf<T>>(width);
        Effort effort{double(in.count), 8.0 * in.rows * in.columns, true};
        for_each_matrix(effort, workspace, [&](int64_t index, double* room) {
            Spectrum<T> spectrum(index, in.columns, values, slopes, grad, other, noises.in(room));
            body(out.at<T>(index), in.at<T>(index), spectrum, index);
        });
    });
}

template <class T>
T at_a_tie(const View<T>& inner, Spectrum<T>& spectrum, int64_t i, int64_t j, T turning,
           RealOf<T> gap) {
    typedef RealOf<T> R;
    R noise_i = spectrum.noise(i), noise_j = spectrum.noise(j), noise = noise_i + noise_j;
    bool unused_i = spectrum.is_unused(i), unused_j = spectrum.is_unused(j);
    if (gap == 0 && noise == 0 && unused_i && unused_j) return T();
    bool believed = gap != 0 || is_generic(inner(i, j), inner(i, i), inner(j, j), noise);
    if (!(std::abs(turning) <= noise && noise > 0 && believed)) return turning / gap;
    R slope_i = spectrum.slope(i), slope_j = spectrum.slope(j);
    R weight_i = std::real(inner(i, i)), weight_j = std::real(inner(j, j));
    bool known_i = std::abs(weight_i) > noise_i, known_j = std::abs(weight_j) > noise_j;
    R mismatch = std::abs(slope_i * weight_j - slope_j * weight_i);
    if (mismatch <= std::abs(slope_i) * noise_j + std::abs(slope_j) * noise_i &&
        (known_i || unused_i) && (known_j || unused_j)) {
        R rates = (known_i ? slope_i / weight_i : 0) + (known_j ? slope_j / weight_j : 0);
        return rates / R(1 + (known_i && known_j)) * (inner(i, j) - turning);
    }
    return std::abs(slope_i - slope_j) <= spectrum.flatness ? T() : turning / gap;
}

void over_gaps(DenseOut quotients, In inners, DenseIn values, Maybe<DenseIn> slopes, In grad,
               Maybe<In> other) {
    int64_t k = inners.size(-1);
    require(inners.size(-2) == k);
    auto divide = [&](auto quotient, auto inner, auto& spectrum, int64_t) {
        for (int64_t i = 0; i < k; i++) {
            for (int64_t j = 0; j < k; j++) {
                auto gap = spectrum.values[j] - spectrum.values[i];
                auto turning = (inner(i, j) - conjugate(inner(j, i))) * decltype(gap)(0.5);
                quotient(i, j) = i == j ? decltype(turning)()
                                 : std::abs(gap) <= spectrum.closeness
                                     ? at_a_tie(inner, spectrum, i, j, turning, gap)
                                     : turning / gap;
            }
        }
    };
    divide_all(quotients, inners, values, slopes, grad, other, k, divide);
}
CYGRAD_KERNEL(over_gaps).dtypes(BLAS_DTYPES);

template <class T>
void divide_by_sums(const View<T>& quotient, const View<T>& apart, const View<T>& together,
                    Spectrum<T>& spectrum) {
    for (int64_t i = 0; i < apart.rows; i++) {
        for (int64_t j = 0; j < apart.rows; j++) {
            RealOf<T> sum = spectrum.values[i] + spectrum.values[j];
            bool vanishes = i == j && !IS_COMPLEX<T>;
            if (!vanishes && spectrum.is_idle_zero(i) && spectrum.is_idle_zero(j)) {
                RealOf<T> noise = spectrum.noise(i) + spectrum.noise(j);
                bool believed = i == j || sum != 0 ||
                                is_generic(together(i, j), together(i, i), together(j, j), noise);
                vanishes = noise == 0 ? sum == 0 : std::abs(apart(i, j)) <= noise && believed;
            }
            quotient(i, j) = vanishes ? T() : apart(i, j) / sum;
        }
    }
}

void over_sums(DenseOut quotients, In aparts, In togethers, DenseIn values, Maybe<DenseIn> slopes,
               In grad, Maybe<In> other) {
    int64_t k = aparts.size(-1);
    require(aparts.size(-2) == k);
    togethers.require_like(aparts);
    auto divide = [&](auto quotient, auto apart, auto& spectrum, int64_t index) {
        typedef std::remove_pointer_t<decltype(apart.data)> T;
        divide_by_sums(quotient, apart, Batch(togethers).at<T>(index), spectrum);
    };
    divide_all(quotients, aparts, values, slopes, grad, other, k, divide);
}
CYGRAD_KERNEL(over_sums).dtypes(BLAS_DTYPES);

// Whether the loss mixes column `j` with one of the null vectors, which follow the first `k`.
template <class T>
bool mixes_with_null_space(const View<T>& vectors, const View<T>& grad, Spectrum<T>& spectrum,
                           int64_t k, int64_t j) {
    auto inner = [&](int64_t first, int64_t second) {
        T total = 0;
        for (int64_t i = 0; i < grad.rows; i++) total += conjugate(vectors(i, first)) * grad(i, second);
        return total;
    };
    for (int64_t i = k; i < grad.columns; i++) {
        RealOf<T> noise = spectrum.noise(i) + spectrum.noise(j);
        if (is_generic(inner(i, j), inner(i, i), inner(j, j), noise)) return true;
    }
    return false;
}

template <class T>
void divide_by_values(const View<T>& quotient, const View<T>& outside, const View<T>& vectors,
                      const View<T>& grad, Spectrum<T>& spectrum) {
    int64_t k = outside.columns;
    for (int64_t i = 0; i < outside.rows; i++) {
        for (int64_t j = 0; j < k; j++) quotient(i, j) = outside(i, j) / spectrum.values[j];
    }
    for (int64_t j = 0; j < k; j++) {
        if (!spectrum.is_idle_zero(j)) continue;
        RealOf<T> noise = spectrum.noise(j);
        if (!(peak_of(&outside(0, j), outside.rows, outside.pitch) <= noise)) continue;
        bool is_zero = spectrum.values[j] == 0;
        if (noise == 0 ? is_zero : !is_zero || mixes_with_null_space(vectors, grad, spectrum, k, j)) {
            for (int64_t i = 0; i < outside.rows; i++) quotient(i, j) = T();
        }
    }
}

void over_values(DenseOut quotients, In outsides, DenseIn values, Maybe<DenseIn> slopes, In vectors,
                 In grad) {
    vectors.require_like(grad);
    require(grad.size(-2) == outsides.size(-2) && grad.size(-1) >= outsides.size(-1));
    auto divide = [&](auto quotient, auto outside, auto& spectrum, int64_t index) {
        typedef std::remove_pointer_t<decltype(outside.data)> T;
        divide_by_values(quotient, outside, Batch(vectors).at<T>(index), Batch(grad).at<T>(index),
                         spectrum);
    };
    divide_all(quotients, outsides, values, slopes, grad, {}, grad.size(-1), divide);
}
CYGRAD_KERNEL(over_values).dtypes(BLAS_DTYPES);

}  // namespace
}  // namespace cygrad::cpu::linalg
