// Cross entropy and negative log-likelihood. Probabilities exist for one row at a time.
#include <cmath>

#include "kernels/nn/layers.h"
#include "kernels/work.h"

namespace cygrad::cpu::layers {
namespace {

template <class T>
struct Rows : Classification {
    explicit Rows(const Classification& task) : Classification(task) {}

    bool counts(int64_t row) const { return targets[row] != ignored; }
    const T* scores_of(int64_t row) const { return static_cast<const T*>(scores) + row * classes; }
    double share_of(int64_t row) const {
        return weight ? static_cast<const T*>(weight)[targets[row]] : 1;
    }
    int64_t room() const { return logits ? classes + ROW_UNIT : 0; }

    double divisor() const {
        if (reduction != MEAN) return 1;
        double total = 0;
        for (int64_t row = 0; row < samples; row++) total += counts(row) ? share_of(row) : 0;
        return total;
    }

    Exponentials exponentials(int64_t row, T* scratch) const {
        Exponentials found;
        memcpy(scratch, scores_of(row), classes * sizeof(T));
        vectorised([&](auto bytes) CYGRAD_INLINE_LAMBDA {
            found = exponentiate<T, bytes.value>(scratch, classes);
        });
        return found;
    }
};

template <class T>
void forward(const Classification& task, void* result) {
    const Rows<T> rows(task);
    std::vector<double> losses(rows.samples);
    int64_t workers = rows.logits ? workers_for(16.0 * rows.samples * (rows.classes + 16)) : 1;
    share<T>(rows.samples, workers, rows.room(), [&](int64_t row, T* scratch) {
        if (!rows.counts(row)) return;
        double loss = -double(rows.scores_of(row)[rows.targets[row]]);
        if (rows.logits) {
            Exponentials found = rows.exponentials(row, scratch);
            loss = (loss + found.peak) + std::log(found.total);
        }
        losses[row] = loss * rows.share_of(row);
    });
    T* out = static_cast<T*>(result);
    if (rows.reduction == EACH) return void(std::copy(losses.begin(), losses.end(), out));
    double total = 0;
    for (double loss : losses) total += loss;
    *out = T(total / rows.divisor());
}

template <class T>
void backward(const Classification& task, const void* grad, void* result) {
    const Rows<T> rows(task);
    double divisor = rows.divisor();
    int64_t workers = workers_for((rows.logits ? 16.0 : 1.0) * rows.samples * (rows.classes + 16));
    share<T>(rows.samples, workers, rows.room(), [&](int64_t row, T* scratch) {
        T* out = static_cast<T*>(result) + row * rows.classes;
        if (!rows.logits || !rows.counts(row)) memset(out, 0, rows.classes * sizeof(T));
        if (!rows.counts(row)) return;
        double scale = static_cast<const T*>(grad)[rows.reduction == EACH ? row : 0];
        scale *= rows.share_of(row) / divisor;
        if (rows.logits) {
            const T factor = T(scale / rows.exponentials(row, scratch).total);
            vectorised([&](auto) CYGRAD_INLINE_LAMBDA {
                CYGRAD_INDEPENDENT
                for (int64_t i = 0; i < rows.classes; i++) out[i] = scratch[i] * factor;
            });
        }
        out[rows.targets[row]] -= T(scale);
    });
}

}  // namespace

void picked_loss(int dtype, const Classification& task, void* loss) {
    CYGRAD_IN_DTYPE(forward, task, loss);
}

void picked_loss_backward(int dtype, const Classification& task, const void* grad, void* out) {
    CYGRAD_IN_DTYPE(backward, task, grad, out);
}

}  // namespace cygrad::cpu::layers
