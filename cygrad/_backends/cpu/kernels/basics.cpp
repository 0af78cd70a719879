// The primitives that every back end has, whose contracts are in interface.pxd. Only the core
// launches them, and it has checked their operands.
#include <algorithm>

#include "kernels/basics.h"
#include "kernels/pointwise/tile_loop.h"
#include "runtime/kernel.h"

namespace cygrad::cpu::basics {
namespace {

void copy(Out out, In source) { cpu::copy(out, source); }
CYGRAD_KERNEL(copy).takes_empty().cost(1);

const Kernel& with_loop(const Kernel* kernel, int64_t dtype) {
    if (has_loop(*kernel, int(dtype))) return *kernel;
    fail(UNIMPLEMENTED_FAILURE, "%s is not implemented for %s", kernel->name, DTYPES[dtype].name);
}

bool weigh_formula(const Launch& launch, Routine& routine) {
    routine.work *= static_cast<const Kernel*>(launch.words[0].address)->cost;
    return true;
}

void map(Out out, Rest<'r'> inputs, const Kernel* kernel, int64_t dtype) {
    cpu::map(with_loop(kernel, dtype), int(dtype), out, inputs.arrays);
}
CYGRAD_KERNEL(map).takes_empty().cost(1).plan(weigh_formula);

void map_sum(Out out, In extent, Rest<'r'> inputs, const Kernel* kernel, int64_t dtype) {
    const Kernel& formula = with_loop(kernel, dtype);
    if (out->numel == 1) return cpu::map_sum(formula, int(dtype), out, extent, inputs.arrays);
    Stage stages[MAX_INPUTS + 2], &applied = stages[inputs.count];
    applied = {Stage::APPLY, uint8_t(dtype), {}, kernel};
    for (int i = 0; i < inputs.count; i++) {
        stages[i] = {Stage::LOAD, 0, {}, nullptr, *inputs.arrays[i]}, applied.inputs[i] = i;
    }
    stages[inputs.count + 1] = {Stage::TOTAL, uint8_t(dtype), {inputs.count}, nullptr, out, 1};
    run_chain({extent, stages, inputs.count + 2});
}
CYGRAD_KERNEL(map_sum).takes_empty().cost(1).plan(weigh_formula);

void reduce(Out out, In source, Reduction kind, double divisor) {
    cpu::reduce(kind, out, source, divisor);
}
CYGRAD_KERNEL(reduce).takes_empty().cost(1);

void arg_reduce(Out values, Out indices, In source, Reduction kind, int64_t dim) {
    cpu::arg_reduce(kind, values, indices, source, int(dim));
}
CYGRAD_KERNEL(arg_reduce).takes_empty().cost(1);

void softmax(Out out, In source, bool log, int64_t dim) { cpu::softmax(log, out, source, int(dim)); }
CYGRAD_KERNEL(softmax).takes_empty();

void softmax_backward(Out out, In grad, In result, bool log, int64_t dim) {
    cpu::softmax_backward(log, out, grad, result, int(dim));
}
CYGRAD_KERNEL(softmax_backward).takes_empty();

bool plan_product(const Launch& launch, Routine& routine) {
    const Array &out = *launch.operands[0], *bias = launch.operands[3];
    int dtype = is_narrow(out.dtype) ? FLOAT32 : out.dtype;
    if (kind_of(dtype) >= KIND_FLOAT && !matmul_loops[dtype].function) return false;
    if (bias && !(REALS >> out.dtype & 1 && bias->strides[0] == 1)) return false;
    int64_t terms = std::clamp<int64_t>(launch.operands[1]->shape[2] >> 2, 1, BRIEF + 1);
    routine.work = std::min(out.numel, BRIEF + 1) * terms;
    routine.multiplies = routine.work > BRIEF;
    return true;
}

void matmul(Out out, In left, In right, Maybe<In> bias) {
    cpu::matmul(out, left, right, bias.data());
}
CYGRAD_KERNEL(matmul).takes_empty().plan(plan_product);

void locate(InOut offsets, In index, int64_t size, int64_t stride, int64_t dim, bool wrap, bool add,
            FailureKind kind) {
    int64_t culprit = 0;
    if (cpu::locate(offsets, index, size, stride, wrap, add, &culprit)) return;
    fail(kind, "index %lld is out of bounds for dimension %lld with size %lld",
         static_cast<long long>(culprit), static_cast<long long>(dim),
         static_cast<long long>(size));
}
CYGRAD_KERNEL(locate).takes_empty().cost(1);

// The table that indices point into costs nothing, however large it is.
bool weigh_first(const Launch& launch, Routine& routine) {
    routine.work = launch.operands[0]->numel;
    return true;
}

void take(Out out, In table, In offsets) { cpu::take(out, table, offsets); }
CYGRAD_KERNEL(take).takes_empty().plan(weigh_first);

void put(InOut table, InOut whole, In values, In offsets, bool accumulate) {
    cpu::put(table, values, offsets, accumulate, whole);
}
CYGRAD_KERNEL(put).takes_empty().plan(weigh_first);

void check(DenseIn flags) {
    if (memchr(flags->data, 0, flags->numel)) throw Failure{CALLERS_FAILURE, {}};
}
CYGRAD_KERNEL(check).dtypes(DTYPE_SET<BOOL>).cost(1);

template <class T>
void count_up(Out out, T start, T step) {
    for (int64_t i = 0; i < out->numel; i++) out.data<T>()[i] = start + T(i) * step;
}

void count_integers(Out out, int64_t start, int64_t step) { count_up(out, start, step); }
CYGRAD_KERNEL(count_integers).takes_empty().cost(1);

void count_reals(Out out, double start, double step, std::optional<double> last) {
    count_up(out, start, step);
    if (last && out->numel) out.data<double>()[out->numel - 1] = *last;
}
CYGRAD_KERNEL(count_reals).takes_empty().cost(1);

}  // namespace
}  // namespace cygrad::cpu::basics
