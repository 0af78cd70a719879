// Updates and norms of many vectors, of which as many share a launch as its arguments hold.
#pragma once

#include <functional>
#include <map>

#include "gpu.h"

namespace cygrad::cuda {

// Whether no launch writes memory that another uses.
inline bool are_independent(const Launch* launches, int64_t count) {
    struct Range {
        char *low, *high;
        bool written;
    };
    std::vector<Range> ranges;
    for (int64_t i = 0; i < count; i++) {
        for (int k = 0; k < launches[i].count; k++) {
            const Array* array = launches[i].operands[k];
            int64_t low, high;
            if (!array || !array->numel || array->on_host) continue;
            find_bounds(array, &low, &high);
            bool written = launches[i].primitive->writes >> k & 1;
            ranges.push_back({array->data + low, array->data + high, written});
        }
    }
    std::sort(ranges.begin(), ranges.end(), [](auto& a, auto& b) { return a.low < b.low; });
    char *used = nullptr, *written = nullptr;
    for (const Range& range : ranges) {
        if (range.low < (range.written ? used : written)) return false;
        used = std::max(used, range.high);
        if (range.written) written = std::max(written, range.high);
    }
    return true;
}

// Calls `run(launches)` on each set of those that have equal keys, or in order if one needs
// another.
template <class KeyOf, class Run>
void by_kind(const Launch* launches, int64_t count, const KeyOf& key_of, const Run& run) {
    std::map<std::vector<int64_t>, std::vector<const Launch*>> kinds;
    const bool independent = count == 1 || are_independent(launches, count);
    for (int64_t i = 0; i < count; i++) {
        kinds[independent ? key_of(launches[i]) : std::vector<int64_t>{i}].push_back(launches + i);
    }
    for (auto& kind : kinds) run(kind.second);
}

// Fills the table with the `slots` of some launches, and calls `launch()` whenever it is full.
template <class Flush>
void tabulate(
    VectorsArguments& a, const std::vector<const Launch*>& launches, const std::vector<int>& slots,
    const Flush& launch
) {
    const int64_t pitch = slots.size() + 2;
    a.rows = a.blocks = 0;
    for (const Launch* each : launches) {
        const int64_t length = each->operands[slots[0]]->numel;
        if (!length) continue;
        if ((a.rows + 1) * pitch > TABLE_WORDS) launch(), a.rows = a.blocks = 0;
        uint64_t* row = a.table + a.rows++ * pitch;
        *row++ = a.blocks, *row++ = length;
        for (int slot : slots) *row++ = reinterpret_cast<uintptr_t>(each->operands[slot]->data);
        a.blocks += ceil_divide(length, VECTOR_BLOCK);
    }
    if (a.rows) launch();
}

// Writes the source of `Stages`, for `update` in kernels/vectors.h.
class StagesSource {
public:
    static std::string slot(int64_t index) {
        constexpr int FIRST_NUMBER = UPDATE_TENSORS + 2;
        return index < FIRST_NUMBER ? "values[" + std::to_string(index) + "][i]"
                                    : "numbers[" + std::to_string(index - FIRST_NUMBER) + "]";
    }

    // A number that comes by value, or if it has a dtype, by its address on the device.
    void fetch(int64_t index, int dtype = DTYPE_COUNT) {
        std::string word = "words[" + std::to_string(index) + "]";
        fetches += "numbers[" + std::to_string(index) + "] = T(";
        if (dtype == DTYPE_COUNT) fetches += "bit_cast<double>(" + word + "));\n";
        else fetches += std::string("*reinterpret_cast<") + type_of(dtype) + "*>(" + word + "));\n";
    }

    void stage(const char* body, int64_t target, const std::vector<int64_t>& inputs) {
        std::string name = "stage" + std::to_string(count++), parameters, arguments;
        for (size_t k = 0; k < inputs.size(); k++) {
            parameters += (k ? ", T x" : "T x") + std::to_string(k);
            arguments += (k ? ", " : "") + slot(inputs[k]);
        }
        formulas += METHOD + ("T " + name) + "(" + parameters + ") { " + body + " }\n";
        calls += slot(target) + " = " + name + "<T>(" + arguments + ");\n";
        written |= 1u << target;
    }

    // The operands of `model` from the first on are the tensors.
    Function function(const Launch& model, int tensors) const {
        std::string body = formulas + METHOD + "void fetch(T* numbers, const uint64_t* words) {\n" +
                           fetches + "}\n" + METHOD + "void run(T (*values)[cuda::VECTOR_PACK], " +
                           "int i, const T* numbers) {\n" + calls + "}\n";
        std::string slots;
        for (int k = 0; k < tensors; k++) {
            const char* type = type_of(model.operands[k]->dtype);
            slots += (k ? ", " : "") + Function("", "Slot", k, type, bool(written >> k & 1)).call;
        }
        std::string name = "Stages" + std::to_string(std::hash<std::string>()(body + slots));
        Function found(
            "vectors.h", "update", "math::" + name, wide_type_of(model.operands[0]->dtype), slots
        );
        found.preamble = "namespace cygrad::math {\nstruct " + name + " {\n" + body + "};\n}\n";
        return found;
    }

private:
    static constexpr const char* METHOD = "template <class T> CYGRAD_INLINE static ";
    std::string formulas, fetches, calls;
    unsigned written = 0;
    int count = 0;
};

inline void launch_updates(
    Gpu& gpu, VectorsArguments& a, const StagesSource& source,
    const std::vector<const Launch*>& launches, int tensors
) {
    const Function function = source.function(*launches[0], tensors);
    std::vector<int> slots;
    for (int k = 0; k < tensors; k++) slots.push_back(k);
    tabulate(a, launches, slots, [&] { gpu.launch(function, &a, a.blocks, THREADS); });
}

inline uint64_t word_of(const Array* number) {
    if (!number->on_host) return reinterpret_cast<uintptr_t>(number->data);
    return math::bit_cast<uint64_t>(load_any<double>(number->data, number->dtype));
}

// The CPU's kernel of this name explains the launch, which only `optim/_fused.pyx` can make.
inline void staged_update(Gpu& gpu, const Launch* launches, int64_t count) {
    auto key_of = [](const Launch& launch) {
        std::vector<int64_t> key;
        for (int i = 0; i < launch.word_count; i++) key.push_back(launch.words[i].integer);
        for (int k = 0; k < launch.count; k++) {
            const Array* array = launch.operands[k];
            key.push_back(array ? array->dtype + DTYPE_COUNT * array->on_host : -1);
            if (k >= UPDATE_TENSORS) key.push_back(word_of(array));
        }
        return key;
    };
    by_kind(launches, count, key_of, [&](const std::vector<const Launch*>& alike) {
        const Launch& model = *alike[0];
        Call call(model);
        const Ints stages = call.ints(), constants = call.ints(), places = call.ints();
        VectorsArguments a;
        StagesSource source;
        std::vector<int> dtypes(constants.count, DTYPE_COUNT);
        for (int i = 0; i < constants.count; i++) a.numbers[i] = constants[i];
        for (int i = 0; i < places.count; i++) {
            const Array* variable = model.operands[UPDATE_TENSORS + i];
            a.numbers[places[i]] = word_of(variable);
            if (!variable->on_host) dtypes[places[i]] = variable->dtype;
        }
        for (int i = 0; i < constants.count; i++) source.fetch(i, dtypes[i]);
        for (int64_t at = 0; at < stages.count;) {
            const Kernel& formula = *reinterpret_cast<const Kernel*>(stages[at++]);
            const int64_t target = stages[at++];
            std::vector<int64_t> inputs;
            for (int k = 0; k < formula.input_count; k++) inputs.push_back(stages[at++]);
            source.stage(formula.source, target, inputs);
        }
        int tensors = 0;
        while (tensors < UPDATE_TENSORS && model.operands[tensors]) tensors++;
        launch_updates(gpu, a, source, alike, tensors);
    });
}

// Whether its elements fill a block of memory from `data` on, in any order.
inline bool is_block(const Array* array) {
    Walk walk;
    walk.start(array->shape, array->ndim);
    walk.add(array);
    walk.sort();
    walk.merge();
    return walk.rank == 1 && (walk.sizes[0] == 1 || walk.strides[0][0] == itemsize(array->dtype));
}

inline bool takes_scaling(const Launch& launch) {
    const Array *values = launch.operands[0], *factor = launch.operands[1];
    return values && factor && is_float(values->dtype) && is_block(values) && factor->ndim == 0 &&
           (factor->dtype == FLOAT32 || factor->dtype == FLOAT64);
}

inline void scale_vectors(Gpu& gpu, const Launch* launches, int64_t count) {
    auto key_of = [](const Launch& launch) {
        const Array* factor = launch.operands[1];
        return std::vector<int64_t>{
            launch.operands[0]->dtype, factor->dtype, int64_t(word_of(factor))
        };
    };
    by_kind(launches, count, key_of, [&](const std::vector<const Launch*>& alike) {
        VectorsArguments a;
        StagesSource source;
        a.numbers[0] = word_of(alike[0]->operands[1]);
        source.fetch(0, alike[0]->operands[1]->dtype);
        source.stage("return x0 * x1;", 0, {0, UPDATE_TENSORS + 2});
        launch_updates(gpu, a, source, alike, 1);
    });
}

// (one element, a tensor)
inline bool takes_length(const Launch& launch) {
    const Array *out = launch.operands[0], *values = launch.operands[1];
    return out && values && out->numel == 1 && is_float(out->dtype) && is_float(values->dtype) &&
           values->dtype != FLOAT64 && is_block(values);
}

inline void measure_lengths(Gpu& gpu, const Launch* launches, int64_t count) {
    auto key_of = [](const Launch& launch) {
        return std::vector<int64_t>{launch.operands[0]->dtype, launch.operands[1]->dtype};
    };
    by_kind(launches, count, key_of, [&](const std::vector<const Launch*>& alike) {
        VectorsArguments a;
        const Array* const* model = alike[0]->operands;
        tabulate(a, alike, {1, 0}, [&] {
            a.partials = reinterpret_cast<double*>(gpu.scratch(a.blocks, sizeof(double)));
            gpu.launch(
                {"vectors.h", "sum_squares", type_of(model[1]->dtype)}, &a, a.blocks, THREADS
            );
            gpu.launch(
                {"vectors.h", "finish_lengths", type_of(model[0]->dtype)}, &a, a.rows, THREADS
            );
        });
    });
}

}  // namespace cygrad::cuda
