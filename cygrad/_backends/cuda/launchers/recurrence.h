// Recurrent layers: a product and a kernel for each step, or if they are small a kernel for many.
#pragma once

#include "gpu.h"

namespace cygrad::cuda {

class Recurrence {
public:
    // The rest of the call holds the settings.
    Recurrence(
        Call& call, const Array* weight, const Array* h, const Array* c, const Array* states,
        const Array* gates
    )
        : weight(weight), h(h), c(c), states(states), gates(gates), mode(call.text()),
          sizes(call.ints()), reverse(call.integer()) {}

    bool fits() {
        static constexpr std::string_view MODES[] = {"RNN_TANH", "RNN_RELU", "GRU", "LSTM"};
        cell = int(std::find(MODES, MODES + 4, mode) - MODES);
        if (cell == 4 || !h || h->ndim != 2 || !sizes.count || sizes[0] != h->shape[0]) {
            return false;
        }
        dtype = h->dtype, batch = h->shape[0], hidden = h->shape[1],
        width = gates_of(cell) * hidden;
        for (int64_t t = 0; t < sizes.count; rows += sizes[t++]) {
            if (sizes[t] < 1 || (t && sizes[t] > sizes[t - 1])) return false;
        }
        return (dtype == FLOAT32 || dtype == FLOAT64) && rows <= INT32_MAX && hidden < 1 << 23 &&
               has_shape(weight, dtype, {width, hidden}) &&
               (cell == LSTM_CELL ? is_like(c, h) : !c) &&
               has_shape(states, dtype, {c ? 2 : 1, rows, hidden}) &&
               has_shape(gates, dtype, {rows, width > hidden ? 4 * hidden : hidden});
    }

    bool is_share(const Array* array) const { return has_shape(array, dtype, {rows, width}); }
    bool is_bias(const Array* array) const { return !array || holds(array, dtype, width); }

    void advance(Gpu& gpu, const Array* driven, const Array* bias) {
        Sequence& s = start(gpu);
        s.driven = gpu.dense(driven), s.bias = gpu.dense(bias);
        if (is_small()) {
            int64_t shape[] = {hidden, width}, strides[] = {weight->strides[1], weight->strides[0]};
            const Array transposed{weight->data, shape, strides, weight->numel, 2, weight->dtype};
            s.weight = gpu.dense(&transposed);
            return launch_whole(gpu, "advance_cells", times());
        }
        const Matrices weights = matrix(gpu.dense(weight), width, hidden).transposed();
        const Matrices recalled =
            matrix(s.recalled = gpu.scratch(batch * width, itemsize(dtype)), batch, width);
        for (const TimeStep& time : times()) {
            const int going = std::min(time.rows, time.earlier_rows), starting = time.rows - going;
            gpu.multiply(
                recalled.rows(0, going),
                matrix(s.states, rows, hidden).rows(time.earlier_start, going), weights
            );
            gpu.multiply(
                recalled.rows(going, starting),
                matrix(s.first[0], batch, hidden).rows(going, starting), weights
            );
            launch_step(gpu, "advance_cells", time);
        }
    }

    void differentiate(
        Gpu& gpu, const Array* grad, char* for_driven, char* for_recalled, char* for_h, char* for_c
    ) {
        Sequence& s = start(gpu);
        s.grad = gpu.dense(grad), s.weight = gpu.dense(weight);
        s.driven = for_driven, s.recalled = for_recalled ? for_recalled : for_driven;
        s.carried[0] = for_h ? for_h : gpu.scratch(h->numel, itemsize(dtype));
        s.carried[1] = for_c || !c ? for_c : gpu.scratch(h->numel, itemsize(dtype));
        std::vector<TimeStep> order = times();
        std::reverse(order.begin(), order.end());
        if (is_small()) return launch_whole(gpu, "differentiate_cells", order);
        for (const TimeStep& time : order) {
            launch_step(gpu, "differentiate_cells", time);
            if (!time.earlier_rows && !for_h) break;
            gpu.multiply(
                matrix(s.carried[0], time.rows, hidden),
                matrix(s.recalled, rows, width).rows(time.start, time.rows),
                matrix(s.weight, width, hidden), {1, true}
            );
        }
    }

    int cell;

private:
    static constexpr const char* CELLS[] = {"TANH_CELL", "RELU_CELL", "GRU_CELL", "LSTM_CELL"};

    const Array *weight, *h, *c, *states, *gates;
    const std::string_view mode;
    const Ints sizes;
    const bool reverse;
    int dtype;
    int64_t batch, hidden, width, rows = 0;
    RecurrenceArguments<MOST_STEPS> a;

    // Every sequence then reads the whole weight at each step, which must take less than a launch.
    bool is_small() const {
        const int64_t bytes = weight->numel * itemsize(dtype);
        return sizes.count > 1 && bytes <= 256 << 10 && batch * bytes <= 32 << 20;
    }

    Matrices matrix(char* data, int64_t height, int64_t length) const {
        return Matrices::dense(data, dtype, 1, height, length);
    }

    Sequence& start(Gpu& gpu) {
        Sequence& s = a.sequence = {1, hidden, rows};
        s.first[0] = gpu.dense(h), s.first[1] = gpu.dense(c);
        s.states = gpu.dense(states), s.gates = gpu.dense(gates);
        return s;
    }

    // In the order of the forward pass.
    std::vector<TimeStep> times() const {
        std::vector<TimeStep> found;
        for (int64_t t = 0, start = 0; t < sizes.count; start += sizes[t++]) {
            found.push_back({int(start), int(sizes[t])});
        }
        if (reverse) std::reverse(found.begin(), found.end());
        for (size_t i = 1; i < found.size(); i++) {
            found[i].earlier_start = found[i - 1].start, found[i].earlier_rows = found[i - 1].rows;
            found[i - 1].later_rows = found[i].rows;
        }
        return found;
    }

    void launch_step(Gpu& gpu, const char* name, TimeStep time) {
        a.times[0] = time;
        gpu.launch(
            {"recurrence.h", name, type_of(dtype), CELLS[cell], 1}, &a, time.rows,
            block_size(hidden), int(ceil_divide(hidden, THREADS))
        );
    }

    void launch_whole(Gpu& gpu, const char* name, const std::vector<TimeStep>& order) {
        for (size_t first = 0; first < order.size(); first += MOST_STEPS) {
            a.sequence.steps = std::min<size_t>(MOST_STEPS, order.size() - first);
            std::copy_n(order.begin() + first, a.sequence.steps, a.times);
            gpu.launch(
                {"recurrence.h", name, type_of(dtype), CELLS[cell], MOST_STEPS}, &a, batch,
                block_size(hidden)
            );
        }
    }
};

struct Recur : Call {
    using Call::Call;
    const Array *states = array(), *gates = array(), *driven = array(), *weight = array();
    const Array *h = array(), *c = array(), *bias = array();
    Recurrence layer{*this, weight, h, c, states, gates};

    bool fits() {
        return layer.fits() && is_dense(states) && is_dense(gates) && layer.is_share(driven) &&
               layer.is_bias(bias);
    }

    void run(Gpu& gpu) { layer.advance(gpu, driven, bias); }
};

struct RecurBackward : Call {
    using Call::Call;
    const Array *for_driven = array(), *for_recalled = array(), *for_h = array(), *for_c = array();
    const Array *grad = array(), *weight = array(), *h = array(), *c = array();
    const Array *states = array(), *gates = array();
    Recurrence layer{*this, weight, h, c, states, gates};

    bool fits() {
        auto is_share = [&](const Array* each) { return layer.is_share(each) && is_dense(each); };
        auto is_state = [&](const Array* each) {
            return !each || has_room(each, h->dtype, h->numel);
        };
        return layer.fits() && is_like(grad, states) && is_share(for_driven) && is_state(for_h) &&
               is_state(for_c) && (layer.cell == GRU_CELL ? is_share(for_recalled) : !for_recalled);
    }

    void run(Gpu& gpu) {
        layer.differentiate(
            gpu, grad, for_driven->data, data_of(for_recalled), data_of(for_h), data_of(for_c)
        );
    }
};

}  // namespace cygrad::cuda
