// Cross entropy and negative log-likelihood. Probabilities exist for one row at a time.
#include <cmath>
#include <vector>

#include "kernels/work.h"
#include "runtime/kernel.h"

namespace cygrad::cpu {
namespace {

template <class T>
struct Rows {
    int64_t samples, classes, ignored;
    bool each;  // There is no reduction.
    std::vector<int64_t> targets;  // A copy, since they are checked once and then serve as offsets.
    const T* weight;
    double divisor = 1;

    Rows(Operand matrix, Operand target, Operand weights, std::string_view reduction, int64_t ignored)
        : samples(matrix.size(0)), classes(matrix.size(1)), ignored(ignored),
          each(reduction == "none"), weight(weights.data<T>()) {
        matrix.require_shape(DTYPE_OF<T>, {samples, classes});
        target.require_shape(INT64, {samples});
        weights.require_shape(DTYPE_OF<T>, {classes});
        targets.assign(target.data<int64_t>(), target.data<int64_t>() + samples);
        double total = 0;
        for (int64_t row = 0; row < samples; row++) {
            if (!counts(row)) continue;
            if (targets[row] < 0 || targets[row] >= classes) {
                fail(INDEX_FAILURE, "Target %lld is out of bounds.", (long long)targets[row]);
            }
            total += share_of(row);
        }
        if (reduction == "mean") divisor = total;
    }

    bool counts(int64_t row) const { return targets[row] != ignored; }
    double share_of(int64_t row) const { return weight ? weight[targets[row]] : 1; }

    Exponentials exponentials(const T* scores, T* scratch) const {
        Exponentials found;
        memcpy(scratch, scores, classes * sizeof(T));
        vectorised(rounded_up(classes, 8) * sizeof(T), [&](auto bytes) CYGRAD_INLINE_LAMBDA {
            found = exponentiate<T, bytes.value>(scratch, classes);
        });
        return found;
    }
};

template <class T>
void forward(Operand out, const T* all_scores, const Rows<T>& rows, bool logits) {
    out.require_count(DTYPE_OF<T>, rows.each ? rows.samples : 1);
    std::vector<double> losses(rows.samples);
    int64_t workers = logits ? workers_for(16.0 * rows.samples * (rows.classes + 16)) : 1;
    share<T>(rows.samples, workers, logits ? rows.classes + ROW_UNIT : 0, [&](int64_t row, T* room) {
        if (!rows.counts(row)) return;
        const T* scores = all_scores + row * rows.classes;
        double loss = -double(scores[rows.targets[row]]);
        if (logits) {
            Exponentials found = rows.exponentials(scores, room);
            loss = (loss + found.peak) + std::log(found.total);
        }
        losses[row] = loss * rows.share_of(row);
    });
    if (rows.each) return void(std::copy(losses.begin(), losses.end(), out.data<T>()));
    double total = 0;
    for (double loss : losses) total += loss;
    *out.data<T>() = T(total / rows.divisor);
}

template <class T>
void backward(T* result, Operand grad, const T* logits, const Rows<T>& rows) {
    grad.require_count(DTYPE_OF<T>, rows.each ? rows.samples : 1);
    int64_t workers = workers_for((logits ? 16.0 : 1.0) * rows.samples * (rows.classes + 16));
    share<T>(rows.samples, workers, logits ? rows.classes + ROW_UNIT : 0, [&](int64_t row, T* room) {
        T* out = result + row * rows.classes;
        if (!logits || !rows.counts(row)) memset(out, 0, rows.classes * sizeof(T));
        if (!rows.counts(row)) return;
        double scale = grad.data<T>()[rows.each ? row : 0] * (rows.share_of(row) / rows.divisor);
        if (logits) {
            const T factor = T(scale / rows.exponentials(logits + row * rows.classes, room).total);
            vectorised(rows.classes * sizeof(T), [&](auto) CYGRAD_INLINE_LAMBDA {
                CYGRAD_INDEPENDENT
                for (int64_t i = 0; i < rows.classes; i++) out[i] = room[i] * factor;
            });
        }
        out[rows.targets[row]] -= T(scale);
    });
}

template <bool LOGITS>
void picked_loss(DenseOut out, DenseIn scores, DenseIn target, Maybe<DenseIn> weight,
                 std::string_view reduction, int64_t ignored) {
    with_real(scores->dtype, [&](auto zero) {
        typedef decltype(zero) T;
        forward(out, scores.data<T>(), Rows<T>(scores, target, weight, reduction, ignored), LOGITS);
    });
}

void cross_entropy_backward(DenseOut out, DenseIn grad, DenseIn logits, DenseIn target,
                            Maybe<DenseIn> weight, std::string_view reduction, int64_t ignored) {
    logits.require_like(out);
    with_real(out->dtype, [&](auto zero) {
        typedef decltype(zero) T;
        Rows<T> rows(out, target, weight, reduction, ignored);
        backward<T>(out.data<T>(), grad, logits.data<T>(), rows);
    });
}

void nll_loss_backward(DenseOut out, DenseIn grad, DenseIn target, Maybe<DenseIn> weight, Ints,
                       std::string_view reduction, int64_t ignored) {
    with_real(out->dtype, [&](auto zero) {
        typedef decltype(zero) T;
        backward<T>(out.data<T>(), grad, nullptr, Rows<T>(out, target, weight, reduction, ignored));
    });
}

template <int OPERAND>
bool is_matrix(const Launch& launch, Routine&) {
    return launch.operands[OPERAND] && launch.operands[OPERAND]->ndim == 2;
}

CYGRAD_KERNEL_NAMED(cross_entropy, picked_loss<true>).dtypes(REALS).cost(16).plan(is_matrix<1>);
CYGRAD_KERNEL_NAMED(nll_loss, picked_loss<false>).dtypes(REALS).cost(1).plan(is_matrix<1>);
CYGRAD_KERNEL(cross_entropy_backward).dtypes(REALS).cost(16).plan(is_matrix<0>);
CYGRAD_KERNEL(nll_loss_backward).dtypes(REALS).cost(1).plan(is_matrix<0>);

}  // namespace
}  // namespace cygrad::cpu
