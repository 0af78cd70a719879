// Normalisation of floats of up to 32 bits. The squares of float64 need the decomposition's units.
#pragma once

#include "gpu.h"

namespace cygrad::cuda {

class Normalisation {
public:
    explicit Normalisation(Call& call)
        : layout(call.ints()), eps(call.real()), pooled(call.integer()), centred(call.integer()) {}

    bool fits(const Array* x, const Array* mean, const Array* var) const {
        if (!x || !mean || layout.count != 4 || !is_float(x->dtype) || x->dtype == FLOAT64) {
            return false;
        }
        int64_t left = x->numel;
        for (int i = 0; i < 4; left /= layout[i++]) {
            if (layout[i] < 1 || left % layout[i]) return false;
        }
        const bool has_range =
            mean->dtype == FLOAT64 || (mean->dtype == FLOAT32 && x->dtype == FLOAT16);
        return left == 1 && (!pooled || layout[2] == 1) && has_range &&
               has_room(mean, mean->dtype, moments()) && has_room(var, mean->dtype, moments());
    }

    bool is_parameter(const Array* array) const {
        return !array || (array->numel == parameters() && is_float(array->dtype));
    }

    // The caller has set the addresses of the elements and the parameters.
    void plan(NormArguments& a, const Array* x, int weight_dtype) {
        const int64_t run = layout[2] * layout[3];
        dtype = x->dtype;
        kind = pooled ? POOLED : layout[3] == 1 ? ROWS : PLANES;
        width = (kind == ROWS ? run : layout[3]) % 4 ? 1 : 4;
        for (char* data : {a.x, a.grad, a.out}) {
            if (!is_aligned(data, 4 * itemsize(dtype))) width = 1;
        }
        for (char* data : {a.weight, a.bias}) {
            if (kind == ROWS && !is_aligned(data, 4 * itemsize(weight_dtype))) width = 1;
        }
        a.centred = centred, a.eps = eps;
        a.positions = divider(layout[3]), a.groups = divider(layout[1]),
        a.channels = divider(layout[2]);
        arrange_runs(a, moments(), pooled ? layout[0] : 1, run / width, pooled && run == width);
    }

    // One launch, or two if the groups are too few to keep the GPU busy with a block for each.
    void launch(Gpu& gpu, const char* name, NormArguments& a, int weight_dtype, bool measures) {
        Function function(HEADER, name, type_of(dtype), type_of(weight_dtype), width, KINDS[kind]);
        int splits = measures ? splits_for(grid, a.members, 8, 16 * grid.team.size) : 1;
        if (grid.blocks * grid.threads >= ENOUGH_THREADS) splits = 1;
        a.phases = MEASURES | FINISHES;
        if (splits > 1) {
            a.partials = gpu.scratch(a.count * splits, 2 * sizeof(double));
            a.phases = MEASURES;
            gpu.launch(function, &a, grid, splits);
            a.phases = FINISHES;
        }
        gpu.launch(function, &a, grid, splits);
    }

    void sum_by_channel(Gpu& gpu, NormArguments& a) {
        const int64_t channels = parameters(), run = kind == ROWS ? 1 : layout[3] / width;
        arrange_runs(a, kind == ROWS ? channels / width : channels, layout[0], run, run == 1);
        const int splits = splits_for(grid, a.members, 8, 1024);
        a.partials = splits > 1 ? gpu.scratch(2 * channels * splits, sizeof(float)) : nullptr;
        gpu.launch(
            {HEADER, "sum_by_channel", type_of(dtype), width, KINDS[kind]}, &a, grid, splits
        );
        if (!a.partials) return;
        FoldArguments sums{{}, 2 * channels, splits, channels, a.sum_dtype, a.partials};
        sums.outs[0] = a.for_weight, sums.outs[1] = a.for_bias;
        gpu.fold(sums, FLOAT32);
    }

    int64_t moments() const { return (pooled ? 1 : layout[0]) * layout[1]; }
    int64_t parameters() const { return layout[1] * layout[2]; }

    const Ints layout;
    const double eps;
    const bool pooled, centred;

private:
    static constexpr const char* HEADER = "normalisation.h";
    static constexpr const char* KINDS[] = {"ROWS", "PLANES", "POOLED"};
    static constexpr int64_t ENOUGH_THREADS = BUSY_THREADS / 4;  // Each has several loads going.
    NormKind kind;
    int dtype, width;
    Grid grid;

    void arrange_runs(NormArguments& a, int64_t teams, int64_t runs, int64_t run, bool abreast) {
        a.count = teams, a.members = runs * run, a.run = divider(run), a.run_pitch = teams * run;
        grid = arrange(teams, a.members, abreast ? teams : 1, 8);
        a.team = grid.team;
    }
};

struct Normalise : Call {
    using Call::Call;
    const Array *out = array(), *mean = array(), *var = array();
    const Array *x = array(), *weight = array(), *bias = array();
    Normalisation layer{*this};

    bool fits() const {
        return layer.fits(x, mean, var) && has_room(out, x->dtype, x->numel) &&
               layer.is_parameter(weight) && layer.is_parameter(bias);
    }

    void run(Gpu& gpu) {
        bool mixed = (weight && weight->dtype != x->dtype) || (bias && bias->dtype != x->dtype);
        const int weight_dtype = mixed ? FLOAT32 : x->dtype;
        NormArguments a{};
        a.x = gpu.dense(x), a.out = out->data;
        a.weight = gpu.dense(weight, weight_dtype), a.bias = gpu.dense(bias, weight_dtype);
        a.mean = mean->data, a.var = var->data, a.moment_dtype = mean->dtype;
        layer.plan(a, x, weight_dtype);
        layer.launch(gpu, "normalise", a, weight_dtype, true);
    }
};

struct NormaliseBackward : Call {
    using Call::Call;
    const Array *out = array(), *for_weight = array(), *for_bias = array();
    const Array *grad = array(), *x = array(), *weight = array(), *mean = array(), *var = array();
    const Array* sums = for_weight ? for_weight : for_bias;
    Normalisation layer{*this};

    bool fits() const {
        auto is_sum = [&](const Array* each) {
            return !each ||
                   (is_float(sums->dtype) && has_room(each, sums->dtype, layer.parameters()));
        };
        return layer.fits(x, mean, var) && holds(grad, x->dtype, x->numel) &&
               (!out || has_room(out, x->dtype, x->numel)) && layer.is_parameter(weight) &&
               is_sum(for_weight) && is_sum(for_bias);
    }

    void run(Gpu& gpu) {
        const int weight_dtype = weight && weight->dtype != x->dtype ? FLOAT32 : x->dtype;
        NormArguments a{};
        a.x = gpu.dense(x), a.grad = gpu.dense(grad), a.out = data_of(out);
        a.weight = gpu.dense(weight, weight_dtype);
        a.mean = mean->data, a.var = var->data, a.moment_dtype = mean->dtype;
        a.for_weight = data_of(for_weight), a.for_bias = data_of(for_bias);
        if (sums) a.sum_dtype = sums->dtype;
        if (sums && !layer.pooled) {
            a.frames = reinterpret_cast<Frame*>(gpu.scratch(layer.moments(), sizeof(Frame)));
        }
        layer.plan(a, x, weight_dtype);
        layer.launch(gpu, "normalise_backward", a, weight_dtype, out || layer.pooled);
        if (a.frames) layer.sum_by_channel(gpu, a);
    }
};

// (running mean, running variance, means, variances; momentum, a factor for the variances)
struct TrackMoments : Call {
    using Call::Call;
    const Array *running[2] = {array(), array()}, *moments[2] = {array(), array()};
    const double momentum = real(), factor = real();

    bool fits() const {
        for (int k = 0; k < 2; k++) {
            if (!running[k] || !moments[k] || running[k]->ndim != 1 ||
                !is_float(running[k]->dtype) || running[k]->numel != running[0]->numel ||
                moments[k]->numel % running[k]->numel ||
                !has_room(moments[k], moments[0]->dtype, moments[0]->numel)) {
                return false;
            }
        }
        return true;
    }

    void run(Gpu& gpu) {
        const int64_t count = running[0]->numel;
        TrackArguments a{count, moments[0]->numel / count, moments[0]->dtype, 1 - momentum};
        a.takes[0] = momentum, a.takes[1] = momentum * factor;
        for (int k = 0; k < 2; k++) {
            a.running[k] = running[k]->data, a.moments[k] = moments[k]->data;
            a.steps[k] = running[k]->strides[0], a.dtypes[k] = running[k]->dtype;
        }
        gpu.spread({"normalisation.h", "track_moments"}, &a, count);
    }
};

}  // namespace cygrad::cuda
