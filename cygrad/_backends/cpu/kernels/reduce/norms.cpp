#include "kernels/reduce/norms.h"

namespace cygrad::cpu::reducing {
namespace {

// Calls `body` with a function that raises to the power.
template <class T, class Body>
void with_power(double exponent, const Body& body) {
    if (exponent == 2) return body([](T x) CYGRAD_INLINE_LAMBDA { return x * x; });
    if (exponent == 3) return body([](T x) CYGRAD_INLINE_LAMBDA { return x * x * x; });
    body([power = T(exponent)](T x) CYGRAD_INLINE_LAMBDA { return math::pow(x, power); });
}

// The norms of order 2 are `roots / scales`. Returns whether any scale is not 1.
template <class T>
bool find_lengths(const Block& block, double* roots, T* scales) {
    std::fill_n(scales, block.groups(), 1);
    block.fold<T>(SUM, roots, CYGRAD_OF_ELEMENT { return x * x; });
    bool is_scaled = find_scales(block, roots, scales);
    if (is_scaled) {
        block.fold<T>(SUM, roots, CYGRAD_OF_ELEMENT { return (x * scales[g]) * (x * scales[g]); });
    }
    for (int64_t g = 0; g < block.groups(); g++) roots[g] = sqrt(roots[g]);
    return is_scaled;
}

// The norms are `roots * units`. The term that counts most becomes exactly 1, which no order takes
// out of range. Orders near zero need no unit, and in one would lose terms that still count.
template <class T>
void find_roots_of_powers(const Block& block, double order, double* roots, T* units) {
    const int64_t groups = block.groups();
    std::fill_n(units, groups, 1);
    if (fabs(order) > 0.5) {
        find_norms<T>(block, order * INFINITY, roots);
        for (int64_t g = 0; g < groups; g++) {
            if (roots[g] > 0 && roots[g] < INFINITY) units[g] = T(roots[g]);
        }
    }
    with_power<T>(order, [&](auto power) {
        block.fold<T>(SUM, roots, CYGRAD_OF_ELEMENT { return power(std::abs(x) / units[g]); });
    });
    vectorised([=, inverse = 1 / order](auto) CYGRAD_INLINE_LAMBDA {
        for (int64_t g = 0; g < groups; g++) roots[g] = math::pow(roots[g], inverse);
    });
}

// Ties share the gradient.
template <class T>
void assign_to_extremes(const Block& block, T* grads, const T* norms) {
    double ties[MOST_GROUPS];
    block.fold<T>(SUM, ties, CYGRAD_OF_ELEMENT { return std::abs(x) == norms[g] ? T(1) : T(0); });
    for (int64_t g = 0; g < block.groups(); g++) grads[g] /= T(ties[g]);
    block.assign<T>(CYGRAD_OF_ELEMENT {
        T share = grads[g] * sign_of(x);
        return std::abs(x) == norms[g] ? share : x != x ? x : T(0);
    });
}

// Whether none has overflowed or is rounded coarsely.
template <class T>
bool are_precise(const Block& block, const T* norms) {
    int coarse = is_narrow(block.dtype);
    for (int64_t g = 0; g < block.groups(); g++) {
        coarse |= ((norms[g] < std::numeric_limits<T>::min()) & (norms[g] != 0)) |
                  (norms[g] == T(INFINITY));
    }
    return !coarse;
}

}  // namespace

template <class T>
void find_norms(const Block& block, double order, double* norms) {
    T factors[MOST_GROUPS];
    if (order == 2) {
        if (!find_lengths(block, norms, factors)) return;
        for (int64_t g = 0; g < block.groups(); g++) norms[g] /= factors[g];
    } else if (order == 0) {
        block.fold<T>(SUM, norms, CYGRAD_OF_ELEMENT { return x != 0 ? T(1) : T(0); });
    } else if (order == 1 || isinf(order)) {
        Reduction kind = order == 1 ? SUM : order > 0 ? MAXIMUM : MINIMUM;
        block.fold<T>(kind, norms, CYGRAD_OF_ELEMENT { return std::abs(x); });
    } else {
        find_roots_of_powers(block, order, norms, factors);
        for (int64_t g = 0; g < block.groups(); g++) norms[g] *= factors[g];
    }
}

template <class T>
void assign_norm_gradient(const Block& block, double order, T* grads, T* norms) {
    const int64_t groups = block.groups();
    if (isinf(order)) return assign_to_extremes(block, grads, norms);
    if (order == 0) return block.assign<T>([](T, int64_t) CYGRAD_INLINE_LAMBDA { return T(0); });
    if (order == 1) return block.assign<T>(CYGRAD_OF_ELEMENT { return grads[g] * sign_of(x); });
    T factors[MOST_GROUPS];
    std::fill_n(factors, groups, 1);
    if (!are_precise(block, norms)) {
        double roots[MOST_GROUPS];
        if (order == 2) find_lengths(block, roots, factors);
        if (order != 2) find_roots_of_powers(block, order, roots, factors);
        std::copy_n(roots, groups, norms);
    }
    for (int64_t g = 0; g < groups; g++) {
        grads[g] = norms[g] == 0 ? 0 : grads[g];
        norms[g] = norms[g] == 0 ? T(INFINITY) : norms[g];
    }
    if (order == 2) {
        return block.assign<T>(CYGRAD_OF_ELEMENT { return x * factors[g] / norms[g] * grads[g]; });
    }
    with_power<T>(order - 1, [&](auto power) {
        block.assign<T>(CYGRAD_OF_ELEMENT {
            T share = std::abs(x) / factors[g] / norms[g];
            T found = grads[g] * sign_of(x) * power(share);
            return share == 0 ? T(0) : found;
        });
    });
}

template void find_norms<float>(const Block&, double, double*);
template void find_norms<double>(const Block&, double, double*);
template void assign_norm_gradient(const Block&, double, float*, float*);
template void assign_norm_gradient(const Block&, double, double*, double*);

namespace {

int64_t cost_of(double order) { return order == 1 || order == 2 || isinf(order) ? 4 : 32; }

void vector_norm(DenseOut out, In source, double order, Ints dims, bool) {
    Groups groups(source, dims);
    groups.require_results(out);
    groups.for_blocks(cost_of(order), [&](const Block& block, auto element) {
        double norms[MOST_GROUPS];
        find_norms<decltype(element)>(block, order, norms);
        block.write(out, norms);
    });
}
CYGRAD_KERNEL(vector_norm).dtypes(FLOATS).cost(4);

void vector_norm_backward(DenseOut out, DenseIn grad, In source, DenseIn result, double order,
                          Ints dims, bool) {
    Groups groups(source, dims, out.array);
    groups.require_results(grad);
    groups.require_results(result);
    groups.for_blocks(cost_of(order), [&](const Block& block, auto element) {
        decltype(element) grads[MOST_GROUPS], norms[MOST_GROUPS];
        block.read(grads, grad);
        block.read(norms, result);
        assign_norm_gradient(block, order, grads, norms);
    });
}
CYGRAD_KERNEL(vector_norm_backward).plan(takes_floats_alike).cost(4);

}  // namespace
}  // namespace cygrad::cpu::reducing
