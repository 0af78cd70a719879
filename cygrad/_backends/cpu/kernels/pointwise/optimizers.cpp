// What a step of training needs beside the table's loops: a chain of them in one pass, the numbers
// of an optimiser's state, and clipping.
#include "kernels/work.h"
#include "runtime/kernel.h"

namespace cygrad::cpu {
namespace {

// optim/_fused.pyx has the same limits. Slots are the tensors, the temporaries, then the numbers.
constexpr int MAX_TENSORS = 6, FIRST_NUMBER = MAX_TENSORS + 2, MAX_NUMBERS = 24;
constexpr int64_t TILE_BYTES = 1024;

// A little longer than a tile, so that rows fall in different sets of the cache.
template <class T>
struct alignas(64) Row {
    T values[(TILE_BYTES + 64) / sizeof(T)];
};

const Kernel& formula_at(const int64_t* stage) { return *reinterpret_cast<const Kernel*>(*stage); }

const int64_t* after(const int64_t* stage) { return stage + 2 + formula_at(stage).input_count; }

template <class T>
void run_stages(const Operand* tensors, Ints stages, const double* numbers, int number_count) {
    constexpr int64_t TILE = TILE_BYTES / sizeof(T), LINE = 64 / sizeof(T);
    const int64_t count = tensors[0]->numel, length = std::min(count, TILE);
    Row<T> repeated[MAX_NUMBERS];
    vectorised([&](auto bytes) CYGRAD_INLINE_LAMBDA {
        typedef Vector<T, bytes.value> V;
        for (int i = 0; i < number_count; i++) {
            const V number = T(numbers[i]) - V{};
            for (T *line = repeated[i].values, *end = line + length; line < end; line += LINE) {
#pragma GCC unroll 4
                for (int k = 0; k < 64; k += sizeof(V)) {
                    memcpy(line + k / sizeof(T), &number, sizeof(V));
                }
            }
        }
    });
    int64_t cost = 0;
    for (const int64_t* stage = stages.begin(); stage < stages.end(); stage = after(stage)) {
        cost += formula_at(stage).cost + formula_at(stage).input_count;
    }
    parallel_for(parts_of(count, TILE), count * sizeof(T) / 4 * cost, [&](int64_t tile, int64_t end) {
        Row<T> update, spare;
        T* slots[FIRST_NUMBER + MAX_NUMBERS];
        slots[MAX_TENSORS] = update.values, slots[MAX_TENSORS + 1] = spare.values;
        for (int i = 0; i < number_count; i++) slots[FIRST_NUMBER + i] = repeated[i].values;
        for (; tile < end; tile++) {
            for (int i = 0; i < MAX_TENSORS && tensors[i]; i++) {
                slots[i] = tensors[i].data<T>() + tile * TILE;
            }
            for (const int64_t* stage = stages.begin(); stage < stages.end(); stage = after(stage)) {
                const Kernel& formula = formula_at(stage);
                const void* inputs[MAX_INPUTS];
                for (int k = 0; k < formula.input_count; k++) inputs[k] = slots[stage[2 + k]];
                formula.loops[sizeof(T) == 4 ? LANE_FLOAT : LANE_DOUBLE][active_set](
                    slots[stage[1]], inputs, std::min(TILE, count - tile * TILE));
            }
        }
    });
}

// Runs all stages on one small tile before the next, so that memory is passed over once. The
// tensors are separate vectors. A stage is a `Kernel*`, the slot that it writes, and those that it
// reads. `constants` holds the bits of doubles; the float64 `variables` take the slots of the
// `places`. Only optim/_fused.pyx can launch this, and it has checked all that.
void staged_update(InOut param, In grad, Maybe<InOut> a, Maybe<InOut> b, Maybe<InOut> c,
                   Maybe<InOut> d, Rest<'r'> variables, Ints stages, Ints constants, Ints places) {
    const Operand tensors[MAX_TENSORS] = {param, grad, a, b, c, d};
    double numbers[MAX_NUMBERS];
    require(constants.count <= MAX_NUMBERS);
    memcpy(numbers, constants.values, constants.count * sizeof(double));
    for (int i = 0; i < variables.count; i++) {
        memcpy(numbers + places[i], variables.arrays[i]->data, sizeof(double));
    }
    with_real(param->dtype, [&](auto zero) {
        run_stages<decltype(zero)>(tensors, stages, numbers, int(constants.count));
    });
}
CYGRAD_KERNEL(staged_update).dtypes(REALS).takes_empty().cost(16);

// The launch's object is raised unless the number was `expected`.
void replace_number(InOut number, std::optional<double> expected, double value) {
    require(number->numel == 1);
    with_real(number->dtype, [&](auto zero) {
        auto& held = *number.data<decltype(zero)>();
        if (expected && held != *expected) throw Failure{CALLERS_FAILURE, {}};
        held = value;
    });
}
CYGRAD_KERNEL(replace_number).dtypes(REALS);

bool takes_factor(const Launch& launch, Routine&) {
    const Array &values = *launch.operands[0], &factor = *launch.operands[1];
    return values.contiguous && factor.ndim == 0 && REALS >> factor.dtype & 1;
}

// Most gradients need no clipping, and then no pass over them.
void scale_unless_one(InOut values, In factor) {
    double wide = with_real(factor->dtype, [&](auto zero) -> double {
        return *factor.data<decltype(zero)>();
    });
    if (wide == 1) return;
    with_real(values->dtype, [&](auto zero) {
        typedef decltype(zero) T;
        parallel_for(values->numel, 3 * values->numel, [&](int64_t begin, int64_t end) {
            T *data = values.data<T>(), scale = T(wide);
            vectorised([=](auto) CYGRAD_INLINE_LAMBDA {
                for (int64_t i = begin; i < end; i++) data[i] *= scale;
            });
        });
    });
}
CYGRAD_KERNEL(scale_unless_one).dtypes(REALS).cost(3).plan(takes_factor);

}  // namespace
}  // namespace cygrad::cpu
