// Cross entropy if `LOGITS`, and otherwise negative log-likelihood.
#pragma once

#include "gpu.h"

namespace cygrad::cuda {

struct Classes {
    const Array *scores, *target, *weight;  // Going backward, the gradient stands for the scores.
    std::string_view reduction;
    int64_t ignored;

    bool fits() const {
        return scores && scores->ndim >= 2 && is_float(scores->dtype) && target &&
               holds(target, INT64, scores->numel / scores->shape[1]) &&
               target->ndim == scores->ndim - 1 && target->shape[0] == scores->shape[0] &&
               (!weight || holds(weight, scores->dtype, scores->shape[1]));
    }

    int64_t loss_count() const { return reduction == "none" ? target->numel : 1; }

    // Without `whole_rows`, a thread has a sample.
    Grid plan(Gpu& gpu, LossArguments& a, bool whole_rows) const {
        const int64_t inner = count_of(scores, 2, scores->ndim), classes = scores->shape[1];
        Grid grid = arrange(target->numel, whole_rows ? classes : 1, inner, SOFTMAX_CHUNK);
        a.rows = {grid.team, target->numel, classes, divider(inner)};
        a.targets = reinterpret_cast<int64_t*>(gpu.dense(target));
        a.ignored = ignored, a.weight = gpu.dense(weight), a.faults = gpu.faults;
        a.each = reduction == "none", a.averages = reduction == "mean";
        return grid;
    }
};

inline void add_partials(Gpu& gpu, LossArguments& a, int64_t count) {
    a.partial_count = count;
    a.partials = reinterpret_cast<double*>(gpu.scratch(count, 2 * sizeof(double)));
}

template <bool LOGITS>
struct PickedLoss : Call {
    using Call::Call;
    const Array* out = array();
    const Classes classes{array(), array(), array(), text(), integer()};

    bool fits() const {
        return classes.fits() && has_room(out, classes.scores->dtype, classes.loss_count());
    }

    void run(Gpu& gpu) {
        LossArguments a{};
        const Grid grid = classes.plan(gpu, a, LOGITS);
        a.rows.source = gpu.dense(classes.scores), a.losses = out->data;
        if (!a.each && grid.blocks > 1) add_partials(gpu, a, grid.blocks);
        gpu.launch(
            {"losses.h", "picked_loss", type_of(out->dtype), wide_type_of(out->dtype), LOGITS}, &a,
            grid
        );
        if (a.partials) {
            gpu.launch({"losses.h", "finish_loss", type_of(out->dtype)}, &a, 1, THREADS);
        }
    }
};

template <bool LOGITS>
struct PickedLossBackward : Call {
    using Call::Call;
    const Array *out = array(), *grad = array(), *logits = LOGITS ? array() : nullptr;
    const Ints shape = LOGITS ? Ints{} : ints();
    const Classes classes{out, array(), array(), text(), integer()};

    bool fits() const {
        return classes.fits() && is_dense(out) && (!LOGITS || is_like(logits, out)) &&
               holds(grad, out->dtype, classes.loss_count());
    }

    void run(Gpu& gpu) {
        const char *stored = type_of(out->dtype), *wide = wide_type_of(out->dtype);
        LossArguments a{};
        const Grid grid = classes.plan(gpu, a, true);
        a.rows.out = out->data, a.rows.source = gpu.dense(logits), a.grad = gpu.dense(grad);
        if (a.averages &&
            a.rows.groups > 4 * THREADS) {  // Otherwise each block adds up the weights.
            add_partials(
                gpu, a, std::min<int64_t>(ceil_divide(a.rows.groups, 4 * THREADS), THREADS)
            );
            gpu.launch({"losses.h", "sum_weights", stored, wide}, &a, a.partial_count, THREADS);
        }
        gpu.launch({"losses.h", "picked_loss_backward", stored, wide, LOGITS}, &a, grid);
    }
};

}  // namespace cygrad::cuda
