// The hinge losses over classes. Each sample is a row of scores, and gets one loss.
#include "kernels/work.h"
#include "runtime/kernel.h"

namespace cygrad::cpu {
namespace {

// NaN stays.
template <class T>
CYGRAD_INLINE T hinge(const T& excess) {
    return excess <= T{} ? T{} : excess;
}

// Calls `body(row, scores of the row, target)`.
template <class T, class Body>
void for_each_target(Operand scores, Operand target, const Body& body) {
    int64_t samples = scores.size(0), classes = scores.size(1);
    scores.require_shape(DTYPE_OF<T>, {samples, classes});
    target.require_shape(INT64, {samples});
    std::atomic<bool> in_range{true};
    parallel_for(samples, 4 * scores->numel, [&](int64_t begin, int64_t end) {
        for (int64_t row = begin; row < end; row++) {
            int64_t chosen = target.data<int64_t>()[row];
            if (chosen < 0 || chosen >= classes) return in_range.store(false);
            body(row, scores.data<T>() + row * classes, chosen);
        }
    });
    if (!in_range) fail(RUNTIME_FAILURE, "target is out of range");
}

void multi_margin(DenseOut out, DenseIn scores, DenseIn target, bool squared, double margin) {
    int64_t classes = scores.size(1);
    out.require_shape(scores->dtype, {scores.size(0)});
    with_real(scores->dtype, [&](auto zero) {
        typedef decltype(zero) T;
        for_each_target<T>(scores, target, [&](int64_t row, const T* x, int64_t chosen) {
            const T lead = T(margin) - x[chosen];
            double total = 0;
            vectorised([&](auto bytes) CYGRAD_INLINE_LAMBDA {
                for (auto [first, count] : {std::pair{x, chosen}, {x + chosen + 1, classes - chosen - 1}}) {
                    const T* part = first;
                    total += sum_of<T, bytes.value>(count, CYGRAD_TERM {
                        auto excess = hinge(lead + at(part));
                        return squared ? excess * excess : excess;
                    });
                }
            });
            out.data<T>()[row] = T(total / classes);
        });
    });
}
CYGRAD_KERNEL(multi_margin).dtypes(REALS);

void multi_margin_backward(DenseOut out, DenseIn grad, DenseIn scores, DenseIn target, bool squared,
                           double margin) {
    int64_t classes = scores.size(1);
    out.require_like(scores);
    grad.require_shape(scores->dtype, {scores.size(0)});
    with_real(scores->dtype, [&](auto zero) {
        typedef decltype(zero) T;
        for_each_target<T>(scores, target, [&](int64_t row, const T* x, int64_t chosen) {
            const T lead = T(margin) - x[chosen], scale = grad.data<T>()[row] / T(classes);
            T* to = out.data<T>() + row * classes;
            vectorised([=](auto bytes) CYGRAD_INLINE_LAMBDA {
                CYGRAD_INDEPENDENT
                for (int64_t i = 0; i < classes; i++) {
                    T excess = lead + x[i], slope = scale * (squared ? 2 * excess : 1);
                    to[i] = excess <= 0 ? 0 : slope;
                }
                to[chosen] = 0;
                to[chosen] = -T(sum_of<T, bytes.value>(classes, CYGRAD_TERM { return at(to); }));
            });
        });
    });
}
CYGRAD_KERNEL(multi_margin_backward).dtypes(REALS);

// One sample of `multilabel_margin_loss`, with the scores of the classes that are not listed.
template <class T>
struct Labelled {
    const T* scores;
    int64_t *labels, *other_classes;
    T *others, *spare;
    int64_t label_count = 0, other_count = 0;
};

template <class T, class Body>
void for_each_labelled(Operand scores, Operand target, const Body& body) {
    int64_t samples = scores.size(0), classes = scores.size(1);
    scores.require_shape(DTYPE_OF<T>, {samples, classes});
    target.require_shape(INT64, {samples, classes});
    std::atomic<bool> in_range{true};
    share<double>(samples, workers_for(32.0 * scores->numel), 4 * classes, [&](int64_t row, double* room) {
        int64_t* integers = reinterpret_cast<int64_t*>(room);
        T* reals = reinterpret_cast<T*>(room + 2 * classes);
        Labelled<T> sample{scores.data<T>() + row * classes, integers, integers + classes, reals,
                           reals + classes};
        std::fill_n(sample.other_classes, classes, 1);
        for (int64_t i = 0; i < classes; i++) {
            int64_t label = target.data<int64_t>()[row * classes + i];
            if (label < -1 || label >= classes) return in_range.store(false);
            if (label < 0 || sample.label_count < i) continue;
            sample.labels[sample.label_count++] = label;
            sample.other_classes[label] = 0;
        }
        for (int64_t i = 0; i < classes; i++) {
            if (!sample.other_classes[i]) continue;
            sample.others[sample.other_count] = sample.scores[i];
            sample.other_classes[sample.other_count++] = i;
        }
        body(row, sample);
    });
    if (!in_range) fail(RUNTIME_FAILURE, "target is out of range");
}

void multilabel_margin(DenseOut out, DenseIn scores, DenseIn target) {
    int64_t classes = scores.size(1);
    out.require_shape(scores->dtype, {scores.size(0)});
    with_real(scores->dtype, [&](auto zero) {
        typedef decltype(zero) T;
        for_each_labelled<T>(scores, target, [&](int64_t row, const Labelled<T>& sample) {
            double total = 0;
            vectorised([&](auto bytes) CYGRAD_INLINE_LAMBDA {
                for (int64_t k = 0; k < sample.label_count; k++) {
                    const T lead = 1 - sample.scores[sample.labels[k]], *others = sample.others;
                    total += sum_of<T, bytes.value>(
                        sample.other_count, CYGRAD_TERM { return hinge(lead + at(others)); });
                }
            });
            out.data<T>()[row] = T(total / classes);
        });
    });
}
CYGRAD_KERNEL(multilabel_margin).dtypes(REALS).cost(32);

// For each score, the pairs within the margin that it raises, less those that it lowers.
void multilabel_margin_slopes(DenseOut out, DenseIn scores, DenseIn target) {
    int64_t classes = scores.size(1);
    out.require_like(scores);
    with_real(scores->dtype, [&](auto zero) {
        typedef decltype(zero) T;
        for_each_labelled<T>(scores, target, [&](int64_t row, const Labelled<T>& sample) {
            T *to = out.data<T>() + row * classes, *raised = sample.spare;
            const int64_t count = sample.other_count;
            std::fill_n(to, classes, T(0));
            std::fill_n(raised, count, T(0));
            vectorised([&](auto) CYGRAD_INLINE_LAMBDA {
                for (int64_t k = 0; k < sample.label_count; k++) {
                    const T lead = 1 - sample.scores[sample.labels[k]], *others = sample.others;
                    int64_t pairs = 0;
                    CYGRAD_INDEPENDENT
                    for (int64_t i = 0; i < count; i++) {
                        bool within = !(lead + others[i] <= 0);
                        raised[i] += within ? 1 : 0;
                        pairs += within;
                    }
                    to[sample.labels[k]] -= T(pairs);
                }
            });
            for (int64_t i = 0; i < count; i++) to[sample.other_classes[i]] = raised[i];
        });
    });
}
CYGRAD_KERNEL(multilabel_margin_slopes).dtypes(REALS).cost(32);

}  // namespace
}  // namespace cygrad::cpu
