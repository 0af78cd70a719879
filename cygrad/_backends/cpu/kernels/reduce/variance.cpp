#include "kernels/reduce/variance.h"

#include "kernels/reduce/groups.h"

namespace cygrad::cpu::reducing {
namespace {

// Of the elements times `scales`, whose mean is `centres + rests`.
template <class T>
struct Moments {
    T scales[MOST_GROUPS], centres[MOST_GROUPS], rests[MOST_GROUPS];
    double squares[MOST_GROUPS];

    explicit Moments(const Block& block) {
        double sums[MOST_GROUPS];
        std::fill_n(scales, block.groups(), 1);
        block.fold(SUM, sums);
        find_squares(block, sums);
        if (find_scales(block, squares, scales)) {
            block.fold<T>(SUM, sums, CYGRAD_OF_ELEMENT { return x * scales[g]; });
            find_squares(block, sums);
        }
        find_rests(block, sums);
    }

    CYGRAD_INLINE T centred(T x, int64_t g) const { return x * scales[g] - centres[g]; }

    void find_squares(const Block& block, const double* sums) {
        double count = block.length();
        for (int64_t g = 0; g < block.groups(); g++) centres[g] = T(sums[g] / count);
        block.fold<T>(SUM, squares, CYGRAD_OF_ELEMENT { return centred(x, g) * centred(x, g); });
    }

    // The rounding of a mean matters where the spread is small beside it.
    void find_rests(const Block& block, double* sums) {
        double count = block.length();
        auto matters = [&](int64_t g) { return count * centres[g] * centres[g] > 16 * squares[g]; };
        bool any = false;
        for (int64_t g = 0; g < block.groups(); g++) any |= matters(g);
        std::fill_n(rests, block.groups(), 0);
        if (!any) return;
        block.fold<T>(SUM, sums, CYGRAD_OF_ELEMENT { return centred(x, g); });
        for (int64_t g = 0; g < block.groups(); g++) {
            double rest = matters(g) ? sums[g] / count : 0;
            rests[g] = T(rest);
            squares[g] = std::max(squares[g] - rest * rest * count, 0.0);
        }
    }
};

// The variance, or its ROOT.
template <bool ROOT>
void spread_and_mean(DenseOut out, Maybe<DenseOut> mean, In source, Ints dims, double correction,
                     bool) {
    Groups groups(source, dims);
    groups.require_results(out);
    groups.require_results(mean);
    groups.for_blocks(8, [&](const Block& block, auto element) {
        Moments<decltype(element)> moments(block);
        double found[MOST_GROUPS], freedom = block.length() - correction;
        for (int64_t g = 0; g < block.groups(); g++) {
            double variance = moments.squares[g] / freedom, unit = 1 / moments.scales[g];
            found[g] = (ROOT ? sqrt(variance) : variance * unit) * unit;
        }
        block.write(out, found);
        if (!mean) return;
        for (int64_t g = 0; g < block.groups(); g++) {
            found[g] = (double(moments.centres[g]) + moments.rests[g]) / moments.scales[g];
        }
        block.write(mean, found);
    });
}

template <bool ROOT>
void spread(DenseOut out, In source, Ints dims, double correction, bool keepdim) {
    spread_and_mean<ROOT>(out, {}, source, dims, correction, keepdim);
}

// The decomposition warns of a lack of freedom.
bool has_freedom(const Launch& launch, Routine&) {
    double correction = launch.words[launch.word_count - 2].real;
    return launch.operands[launch.count - 1]->numel / launch.operands[0]->numel > correction;
}

CYGRAD_KERNEL_NAMED(var, spread<false>).dtypes(FLOATS).plan(has_freedom);
CYGRAD_KERNEL_NAMED(std, spread<true>).dtypes(FLOATS).plan(has_freedom);
CYGRAD_KERNEL_NAMED(var_mean, spread_and_mean<false>).dtypes(FLOATS).plan(has_freedom);
CYGRAD_KERNEL_NAMED(std_mean, spread_and_mean<true>).dtypes(FLOATS).plan(has_freedom);

void variance_backward(DenseOut out, DenseIn grad, In source, Ints dims, double correction, bool,
                       bool root) {
    Groups groups(source, dims, out.array);
    groups.require_results(grad);
    groups.for_blocks(12, [&](const Block& block, auto element) {
        typedef decltype(element) T;
        Moments<T> moments(block);
        T grads[MOST_GROUPS], factors[MOST_GROUPS];
        block.read(grads, grad);
        double freedom = std::max(block.length() - correction, 0.0);
        for (int64_t g = 0; g < block.groups(); g++) {
            double deviation = sqrt(moments.squares[g] / freedom);
            // A deviation has no unit in its gradient, and a variance has one.
            factors[g] = T(root ? 1 / (deviation * freedom) : 1 / moments.scales[g]);
            if (!root) grads[g] = T(grads[g] * (2 / freedom));
            if (root && deviation == 0) grads[g] = factors[g] = 0;
        }
        block.assign<T>(CYGRAD_OF_ELEMENT {
            return (moments.centred(x, g) - moments.rests[g]) * factors[g] * grads[g];
        });
    });
}
CYGRAD_KERNEL(variance_backward).plan(takes_floats_alike).cost(12);

}  // namespace

void mend_means(const Array& out, const Array& source, double count) {
    if (out.dtype != source.dtype || !(REALS >> out.dtype & 1)) return;
    uint64_t reduced = 0;
    for (int dim = 0; dim < out.ndim; dim++) reduced |= uint64_t(out.shape[dim] == 1) << dim;
    double scale = ldexp(1, -2 - ilogb(count));
    Groups(source, reduced).for_blocks(4, [&](const Block& block, auto element) {
        typedef decltype(element) T;
        double means[MOST_GROUPS], sums[MOST_GROUPS];
        block.read(means, out);
        if (std::all_of(means, means + block.groups(), [](double x) { return isfinite(x); })) return;
        block.fold<T>(SUM, sums, CYGRAD_OF_ELEMENT { return x * T(scale); });
        for (int64_t g = 0; g < block.groups(); g++) {
            if (!isfinite(means[g])) means[g] = sums[g] / (count * scale);
        }
        block.write(out, means);
    });
}

}  // namespace cygrad::cpu::reducing
