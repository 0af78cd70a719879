// Recurrent layers over a whole sequence. Threads share a step by its hidden units, so each keeps
// its part of the weights in its cache, and applies the gates to products that it has just made.
// recurrence.py explains the terms.
#include <vector>

#include "kernels/work.h"
#include "runtime/kernel.h"

namespace cygrad::cpu {
namespace {

constexpr int64_t ROWS_IN_A_TASK = 96;

enum Cell { TANH, RELU, GRU, LSTM };

int states_of(Cell cell) { return cell == LSTM ? 2 : 1; }
int gates_of(Cell cell) { return cell == LSTM ? 4 : cell == GRU ? 3 : 1; }
int kept_gates_of(Cell cell) { return cell >= GRU ? 4 : 1; }

struct Recurrence {
    Cell cell;
    bool reverse;
    int64_t hidden, rows;
    std::vector<int64_t> sizes;  // They are positive, and never rise.
    const void *weight, *first[2];
    void *states, *gates;
};

// Only a GRU has two arrays for the two shares of the sums.
struct RecurrenceGradients {
    const void* states;
    void *driven, *recalled, *first[2];
};

template <class T>
CYGRAD_INLINE T logistic(T x) {
    return 1 / (1 + math::exp(-x));
}

// Some rows of one step, and some hidden units of each.
struct Task {
    int64_t row, end, unit, units;
};

template <class T>
struct Sequence : Recurrence {
    int64_t batch, gate_count, width, kept_width, units_in_a_task;
    bool in_blocks;
    std::vector<int64_t> starts;  // Of each step's rows.
    Scratch memory;

    explicit Sequence(const Recurrence& task)
        : Recurrence(task),
          batch(sizes[0]),
          gate_count(gates_of(cell)),
          width(gate_count * hidden),
          kept_width(kept_gates_of(cell) * hidden),
          in_blocks(suits_blocks(batch, hidden)),
          starts(sizes.size() + 1) {
        for (size_t t = 0; t < sizes.size(); t++) starts[t + 1] = starts[t] + sizes[t];
        units_in_a_task = rounded_up(parts_of(hidden, multipliers_for(work(batch))), 16);
    }

    double work(int64_t active) const { return double(active + 4) * width * (hidden / 2 + 32); }

    int64_t steps() const { return sizes.size(); }
    int64_t time_of(int64_t step) const { return reverse ? steps() - 1 - step : step; }

    template <class Body>
    void over_tasks(int64_t active, const Body& body) const {
        int64_t across = parts_of(active, ROWS_IN_A_TASK);
        int64_t tasks = across * parts_of(hidden, units_in_a_task);
        share<T>(tasks, multipliers_for(work(active)), 0, [&](int64_t index, T*) {
            int64_t row = index % across * ROWS_IN_A_TASK, unit = index / across * units_in_a_task;
            body(Task{row, std::min(row + ROWS_IN_A_TASK, active), unit,
                      std::min(units_in_a_task, hidden - unit)});
        });
    }

    // Lays out `count` right factors of `k` rows for all steps. Null if that gains nothing.
    template <class Factor>
    const T* pack(int64_t count, int64_t k, const Factor& factor) {
        if (!in_blocks || steps() == 1) return nullptr;
        int64_t size = k * rounded_up(hidden, 16), across = parts_of(hidden, units_in_a_task);
        T* packed = aligned<T>(memory, count * size);
        share<T>(count * across, workers_for(2.0 * count * size), 0, [&](int64_t index, T*) {
            int64_t which = index % count, unit = index / count * units_in_a_task;
            pack_for_blocks<T>(packed + which * size + unit * k, factor(which).from(0, unit), k,
                               std::min(units_in_a_task, hidden - unit));
        });
        return packed;
    }

    // A row of h (0) or of c (1), as the step finds it.
    const T* before(int64_t step, int which, int64_t row) const {
        if (step == 0 || row >= sizes[time_of(step - 1)]) {
            return static_cast<const T*>(first[which]) + row * hidden;
        }
        return state(which, starts[time_of(step - 1)] + row);
    }

    T* state(int which, int64_t row) const {
        return static_cast<T*>(states) + (which * rows + row) * hidden;
    }

    T* kept(int64_t row) const { return static_cast<T*>(gates) + row * kept_width; }
};

#define CYGRAD_EACH_UNIT CYGRAD_INDEPENDENT for (int64_t i = 0; i < n; i++)

// Turns one row's sums into its gates, and those into its states.
template <class T>
CYGRAD_INLINE void activate(const Sequence<T>& s, int64_t step, int64_t row, const Task& task,
                            const T* driven) {
    const int64_t at = s.starts[s.time_of(step)] + row, n = task.units, hidden = s.hidden;
    T *h = s.state(0, at) + task.unit, *gate = s.kept(at) + task.unit;
    if (s.cell == LSTM) {
        T *write = gate, *keep = write + hidden, *candidate = keep + hidden;
        T *read = candidate + hidden, *c = s.state(1, at) + task.unit;
        const T* old = s.before(step, 1, row) + task.unit;
        for (T* each : {write, keep, read}) {
            CYGRAD_EACH_UNIT each[i] = logistic(each[i]);
        }
        CYGRAD_EACH_UNIT candidate[i] = math::tanh(candidate[i]);
        CYGRAD_EACH_UNIT c[i] = old[i] * keep[i] + write[i] * candidate[i];
        CYGRAD_EACH_UNIT h[i] = math::tanh(c[i]) * read[i];
    } else if (s.cell == GRU) {
        T *reset = gate, *update = reset + hidden, *recalled = update + hidden;
        T* candidate = recalled + hidden;
        const T *old = s.before(step, 0, row) + task.unit, *in = driven + at * s.width + task.unit;
        for (int64_t start : {int64_t(0), hidden}) {
            CYGRAD_EACH_UNIT gate[start + i] = logistic(gate[start + i] + in[start + i]);
        }
        CYGRAD_EACH_UNIT candidate[i] = math::tanh(in[2 * hidden + i] + recalled[i] * reset[i]);
        CYGRAD_EACH_UNIT h[i] = candidate[i] + (old[i] - candidate[i]) * update[i];
    } else if (s.cell == TANH) {
        CYGRAD_EACH_UNIT h[i] = gate[i] = math::tanh(gate[i]);
    } else {
        CYGRAD_EACH_UNIT h[i] = gate[i] = gate[i] < 0 ? 0 : gate[i];
    }
}

template <class T>
void forward(const Recurrence& recurrence, const void* driven_gates, const void* recall_bias) {
    Sequence<T> s(recurrence);
    const T* driven = static_cast<const T*>(driven_gates);
    const T* bias = static_cast<const T*>(recall_bias);
    const int64_t hidden = s.hidden, area = s.batch * hidden;
    auto weights_of = [&](int64_t gate) {
        return Matrix<T>{static_cast<const T*>(s.weight) + gate * hidden * hidden, 1, hidden};
    };
    const T* packed = s.pack(s.gate_count, hidden, weights_of);
    // Steps read h from one half and write it to the other. A row waits in both until it begins.
    std::vector<T> running(2 * area);
    for (int half : {0, 1}) std::copy_n(s.before(0, 0, 0), area, &running[half * area]);
    for (int64_t step = 0; step < s.steps(); step++) {
        const int64_t start = s.starts[s.time_of(step)], active = s.sizes[s.time_of(step)];
        T *now = &running[step % 2 * area], *next = &running[(step + 1) % 2 * area];
        s.over_tasks(active, [&](const Task& task) {
            for (int64_t gate = 0; gate < s.gate_count; gate++) {
                Matrix<T> addend = bias ? Matrix<T>{bias, 0} : Matrix<T>{driven, s.width};
                Product<T> whole{s.kept(start) + gate * hidden, s.kept_width, {now, hidden},
                                 weights_of(gate), active, hidden, hidden,
                                 addend.from(start, gate * hidden),
                                 packed ? packed + gate * hidden * rounded_up(hidden, 16) : packed};
                multiply_serially<T>(
                    whole.part(task.row, task.end - task.row, task.unit, task.units), s.in_blocks);
            }
            vectorised(s.hidden * sizeof(T), [&](auto) CYGRAD_INLINE_LAMBDA {
                for (int64_t row = task.row; row < task.end; row++) {
                    activate(s, step, row, task, driven);
                    memcpy(next + row * hidden + task.unit, s.state(0, start + row) + task.unit,
                           task.units * sizeof(T));
                }
            });
        });
    }
}

// From the gradients of one row's states to those of its sums. `dh` and `dc` come with what later
// steps gave, and leave with what reaches the states before without passing the weights.
template <class T>
CYGRAD_INLINE void differentiate(const Sequence<T>& s, int64_t step, int64_t row, const Task& task,
                                 const RecurrenceGradients& g) {
    const int64_t at = s.starts[s.time_of(step)] + row, n = task.units, hidden = s.hidden;
    const T* given = static_cast<const T*>(g.states) + at * hidden + task.unit;
    const T* gate = s.kept(at) + task.unit;
    T* dh = static_cast<T*>(g.first[0]) + row * hidden + task.unit;
    T* out = static_cast<T*>(g.driven) + at * s.width + task.unit;
    if (s.cell == LSTM) {
        const T *c = s.state(1, at) + task.unit, *old = s.before(step, 1, row) + task.unit;
        const T* given_c = given + s.rows * hidden;
        T* dc = static_cast<T*>(g.first[1]) + row * hidden + task.unit;
        CYGRAD_EACH_UNIT {
            T write = gate[i], keep = gate[hidden + i], candidate = gate[2 * hidden + i];
            T read = gate[3 * hidden + i], squashed = math::tanh(c[i]), for_h = dh[i] + given[i];
            T for_c = dc[i] + given_c[i] + for_h * read * (1 - squashed * squashed);
            out[i] = for_c * candidate * write * (1 - write);
            out[hidden + i] = for_c * old[i] * keep * (1 - keep);
            out[2 * hidden + i] = for_c * write * (1 - candidate * candidate);
            out[3 * hidden + i] = for_h * squashed * read * (1 - read);
            dc[i] = for_c * keep;
            dh[i] = 0;
        }
    } else if (s.cell == GRU) {
        const T* old = s.before(step, 0, row) + task.unit;
        T* back = static_cast<T*>(g.recalled) + at * s.width + task.unit;
        CYGRAD_EACH_UNIT {
            T reset = gate[i], update = gate[hidden + i], recalled = gate[2 * hidden + i];
            T candidate = gate[3 * hidden + i], for_h = dh[i] + given[i];
            T for_sum = for_h * (1 - update) * (1 - candidate * candidate);
            out[i] = back[i] = for_sum * recalled * reset * (1 - reset);
            out[hidden + i] = back[hidden + i] =
                for_h * (old[i] - candidate) * update * (1 - update);
            out[2 * hidden + i] = for_sum;
            back[2 * hidden + i] = for_sum * reset;
            dh[i] = for_h * update;
        }
    } else {
        const bool squashes = s.cell == TANH;
        CYGRAD_EACH_UNIT {
            T for_h = dh[i] + given[i];
            out[i] = squashes ? for_h * (1 - gate[i] * gate[i]) : gate[i] <= 0 ? 0 : for_h;
            dh[i] = 0;
        }
    }
}

template <class T>
void backward(const Recurrence& recurrence, const RecurrenceGradients& g, bool wants_first) {
    Sequence<T> s(recurrence);
    const Matrix<T> weights{static_cast<const T*>(s.weight), s.hidden};
    const T* packed = s.pack(1, s.width, [&](int64_t) { return weights; });
    for (int which = 0; which < states_of(s.cell); which++) {
        memset(g.first[which], 0, s.batch * s.hidden * sizeof(T));
    }
    // A round passes one step's gradient through the weights, and goes on into the step before.
    for (int64_t step = s.steps(); step >= !wants_first; step--) {
        int64_t later = step < s.steps() ? s.sizes[s.time_of(step)] : 0;
        int64_t earlier = step > 0 ? s.sizes[s.time_of(step - 1)] : 0;
        s.over_tasks(std::max(later, earlier), [&](const Task& task) {
            if (task.row < later) {
                T* dh = static_cast<T*>(g.first[0]);
                Matrix<T> sums{static_cast<const T*>(g.recalled), s.width};
                Product<T> whole{dh, s.hidden, sums.from(s.starts[s.time_of(step)], 0), weights,
                                 later, s.width, s.hidden, {dh, s.hidden}, packed};
                int64_t rows = std::min(task.end, later) - task.row;
                multiply_serially<T>(whole.part(task.row, rows, task.unit, task.units),
                                     s.in_blocks);
            }
            vectorised(s.hidden * sizeof(T), [&](auto) CYGRAD_INLINE_LAMBDA {
                for (int64_t row = task.row; row < std::min(task.end, earlier); row++) {
                    differentiate(s, step - 1, row, task, g);
                }
            });
        });
    }
}

Cell cell_named(std::string_view mode) {
    if (mode == "LSTM" || mode == "GRU") return mode == "LSTM" ? LSTM : GRU;
    require(mode == "RNN_TANH" || mode == "RNN_RELU");
    return mode == "RNN_TANH" ? TANH : RELU;
}

Recurrence measure(Operand weight, Operand h, Operand c, Operand states, Operand gates,
                   std::string_view mode, Ints sizes, bool reverse) {
    const Cell cell = cell_named(mode);
    const int dtype = weight->dtype;
    const int64_t hidden = weight.size(1), batch = sizes[0];
    weight.require_shape(dtype, {gates_of(cell) * hidden, hidden});
    require(bool(c) == (cell == LSTM));
    for (Operand first : {h, c}) first.require_shape(dtype, {batch, hidden});
    int64_t rows = 0, before = batch;
    for (int64_t size : sizes) {
        require(0 < size && size <= before);
        rows += before = size;
    }
    states.require_shape(dtype, {states_of(cell), rows, hidden});
    gates.require_shape(dtype, {rows, kept_gates_of(cell) * hidden});
    return {cell, reverse, hidden, rows, {sizes.begin(), sizes.end()},
            weight.data(), {h.data(), c.data()}, states.data(), gates.data()};
}

void recur(DenseOut states, DenseOut gates, DenseIn driven, DenseIn weight, DenseIn h,
           Maybe<DenseIn> c, Maybe<DenseIn> bias, std::string_view mode, Ints sizes, bool reverse) {
    const Recurrence task = measure(weight, h, c, states, gates, mode, sizes, reverse);
    driven.require_shape(weight->dtype, {task.rows, weight.size(0)});
    bias.require_shape(weight->dtype, {weight.size(0)});
    require(!bias || task.cell == GRU);
    with_real(weight->dtype, [&](auto zero) {
        std::vector<decltype(zero)> zeros(task.cell == GRU && !bias ? weight.size(0) : 0);
        forward<decltype(zero)>(task, driven.data(), zeros.empty() ? bias.data() : zeros.data());
    });
}
CYGRAD_KERNEL(recur).dtypes(REALS).cost(64).multiplies();

void recur_backward(DenseOut for_driven, Maybe<DenseOut> for_recalled, Maybe<DenseOut> for_h,
                    Maybe<DenseOut> for_c, DenseIn grad, DenseIn weight, DenseIn h,
                    Maybe<DenseIn> c, DenseIn states, DenseIn gates, std::string_view mode,
                    Ints sizes, bool reverse, bool wants_first) {
    const Recurrence task = measure(weight, h, c, states, gates, mode, sizes, reverse);
    grad.require_like(states);
    for_driven.require_shape(weight->dtype, {task.rows, weight.size(0)});
    for_recalled.require_like(for_driven);
    for_h.require_like(h);
    for_c.require_like(h);
    require(bool(for_recalled) == (task.cell == GRU));
    Scratch spare[2];
    auto carried = [&](Operand given, int which) {
        return given ? given.data() : spare[which].reserve(h->numel, h->dtype);
    };
    const RecurrenceGradients gradients{
        grad.data(), for_driven.data(), for_recalled ? for_recalled.data() : for_driven.data(),
        {carried(for_h, 0), c ? carried(for_c, 1) : nullptr}};
    with_real(weight->dtype,
              [&](auto zero) { backward<decltype(zero)>(task, gradients, wants_first); });
}
CYGRAD_KERNEL(recur_backward).dtypes(REALS).cost(64).multiplies();

}  // namespace
}  // namespace cygrad::cpu
