// What a launcher can ask of the GPU. `layers.pyx` provides it.
#pragma once

#include <string>
#include <utility>
#include <vector>

#include "../kernels/layer_arguments.h"
#include "arrays.h"

namespace cygrad::cuda {

// Of one block of attention's scores. A stretch of a convolution takes a quarter of it.
inline int64_t block_bytes = 512 << 20;

struct PythonError {};  // The exception is set.

// A function of a header in kernels/, with its template's arguments.
struct Function {
    const char* header;
    std::string call, preamble;

    template <class... Arguments>
    Function(const char* header, const char* name, const Arguments&... arguments)
        : header(header), call(name) {
        const char* before = "<";
        ((call += std::exchange(before, ", "), append(arguments)), ...);
        if (sizeof...(arguments)) call += ">";
    }

private:
    void append(const char* text) { call += text; }
    void append(const std::string& text) { call += text; }
    void append(bool flag) { call += flag ? "true" : "false"; }
    void append(int number) { call += std::to_string(number); }
};

inline const char* type_of(int dtype) { return DTYPES[dtype].stored; }
inline const char* wide_type_of(int dtype) { return type_of(widened(dtype)); }

// out = scale * left @ right, which is added to what `out` holds if it `adds`.
struct ProductOptions {
    double scale = 1;
    bool adds = false;
    bool exact = false;  // Never in TF32.
};

struct Gpu {
    void* context;
    int (*launch_function)(void*, const Function*, void* arguments, int64_t, int, int);
    char* (*allocate_bytes)(void*, size_t);
    int (*copy_array)(void*, const Array* out, const Array* source);
    int (*multiply_arrays)(void*, const Array* out, const Array*, const Array*, double, bool, bool);
    Faults faults;
    std::vector<std::pair<char*, size_t>> borrowed;  // Released when the launcher has returned.

    void launch(
        const Function& function, void* arguments, int64_t blocks, int threads, int splits = 1
    ) {
        check(launch_function(context, &function, arguments, blocks, threads, splits));
    }

    void launch(const Function& function, void* arguments, const Grid& grid, int splits = 1) {
        launch(function, arguments, grid.blocks, grid.threads, splits);
    }

    // At least `count` threads.
    void spread(const Function& function, void* arguments, int64_t count) {
        launch(function, arguments, ceil_divide(count, block_size(count)), block_size(count));
    }

    char* scratch(int64_t count, int64_t width) {
        borrowed.reserve(borrowed.size() + 1);
        char* data = allocate_bytes(context, count * width);
        if (!data) throw PythonError();
        borrowed.emplace_back(data, count * width);
        return data;
    }

    void copy(const Array* out, const Array* source) { check(copy_array(context, out, source)); }

    // The elements in row-major order and in a dtype, copied only if need be. Null stays null.
    char* dense(const Array* array, int dtype) {
        if (!array || (array->dtype == dtype && is_dense(array))) return data_of(array);
        View packed(scratch(array->numel, itemsize(dtype)), dtype, array);
        copy(&packed, array);
        return packed.data;
    }

    char* dense(const Array* array) { return array ? dense(array, array->dtype) : nullptr; }

    void multiply(Matrices out, Matrices left, Matrices right, ProductOptions how = {}) {
        if (!out.lies_by_rows()) {
            out = out.transposed();
            left = std::exchange(right, left.transposed()).transposed();
        }
        Array arrays[] = {out.array(), left.array(), right.array()};
        if (!arrays[0].numel) return;
        check(
            multiply_arrays(context, arrays, arrays + 1, arrays + 2, how.scale, how.adds, how.exact)
        );
    }

    // Adds up (splits, count) partial sums of `dtype`.
    void fold(FoldArguments arguments, int dtype) {
        Grid grid = arrange(arguments.count, arguments.splits, arguments.count, 8);
        arguments.team = grid.team;
        launch({"layer_parts.h", "fold_partials", type_of(dtype)}, &arguments, grid);
    }

private:
    static void check(int status) {
        if (status < 0) throw PythonError();
    }
};

}  // namespace cygrad::cuda
