// What a step of training needs beside the table's loops: a chain of them in one pass, the numbers
// of an optimiser's state, and clipping.
#include "kernels/pointwise/tile_loop.h"
#include "kernels/work.h"
#include "runtime/kernel.h"

namespace cygrad::cpu {
namespace {

// optim/_fused.pyx has the same limits. Slots are the tensors, the temporaries, then the numbers.
constexpr int MAX_TENSORS = 6, FIRST_NUMBER = MAX_TENSORS + 2, MAX_NUMBERS = 24;
constexpr int MAX_STAGES = 8;

const Kernel& formula_at(const int64_t* stage) { return *reinterpret_cast<const Kernel*>(*stage); }

const int64_t* after(const int64_t* stage) { return stage + 2 + formula_at(stage).input_count; }

void run_stages(const Operand* tensors, Ints formulas, double* numbers) {
    Stage stages[2 * MAX_STAGES + MAX_TENSORS + MAX_NUMBERS];
    int count = 0, held[FIRST_NUMBER + MAX_NUMBERS];  // The stage that has each slot's value.
    const int64_t* last_writes[FIRST_NUMBER] = {};
    std::fill(std::begin(held), std::end(held), -1);
    for (auto* formula = formulas.begin(); formula < formulas.end(); formula = after(formula)) {
        last_writes[formula[1]] = formula;
    }
    auto add_access = [&](Stage::Kind kind, const Array& array) -> Stage& {
        stages[count].kind = kind, stages[count].array = array;
        return stages[count++];
    };
    for (auto* formula = formulas.begin(); formula < formulas.end(); formula = after(formula)) {
        const int64_t *slots = formula + 2, target = formula[1];
        const Kernel& kernel = formula_at(formula);
        for (int k = 0; k < kernel.input_count; k++) {
            if (held[slots[k]] >= 0) continue;
            held[slots[k]] = count;
            char* number = reinterpret_cast<char*>(numbers + (slots[k] - FIRST_NUMBER));
            add_access(Stage::LOAD, slots[k] < MAX_TENSORS
                                        ? *tensors[slots[k]]
                                        : Array{number, nullptr, nullptr, 1, 0, FLOAT64, true, true});
        }
        Stage& applied = stages[count];
        applied.kind = Stage::APPLY, applied.dtype = tensors[0]->dtype, applied.kernel = &kernel;
        for (int k = 0; k < kernel.input_count; k++) applied.inputs[k] = held[slots[k]];
        held[target] = count++;
        if (target < MAX_TENSORS && last_writes[target] == formula) {
            add_access(Stage::STORE, *tensors[target]).inputs[0] = held[target];
        }
    }
    if (tensors[0]->numel) run_chain({*tensors[0], stages, count});
}

// Runs all stages as one chain, so that memory is passed over once. The tensors are separate
// vectors. A stage is a `Kernel*`, the slot that it writes, and those that it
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
    run_stages(tensors, stages, numbers);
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
