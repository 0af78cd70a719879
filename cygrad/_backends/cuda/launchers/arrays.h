// Reading a launch, and looking at its arrays.
#pragma once

#include <initializer_list>
#include <string_view>

#include "../teams.h"
#include "launch.h"

namespace cygrad::cuda {

struct Ints {
    const Word* words;
    int64_t count;

    int64_t operator[](int64_t i) const { return words[i].integer; }
};

// Hands out the operands in their order, and the parameters in theirs.
class Call {
public:
    explicit Call(const Launch& launch) : launch(launch), word(launch.words) {}

    bool has_more() const { return taken < launch.count; }
    const Array* array() { return launch.operands[taken++]; }
    int64_t integer() { return word++->integer; }
    double real() { return word++->real; }

    Ints ints() {
        Ints found{word + 1, word->integer};
        word += 1 + found.count;
        return found;
    }

    std::string_view text() {
        std::string_view found(reinterpret_cast<const char*>(word + 1), word->integer);
        word += 1 + ceil_divide(found.size(), sizeof(Word));
        return found;
    }

private:
    const Launch& launch;
    const Word* word;
    int taken = 0;
};

inline bool is_float(int dtype) { return kind_of(dtype) == KIND_FLOAT; }
inline int widened(int dtype) { return is_narrow(dtype) ? FLOAT32 : dtype; }
inline char* data_of(const Array* array) { return array ? array->data : nullptr; }
inline int64_t rounded_up(int64_t count, int64_t by) { return ceil_divide(count, by) * by; }

inline bool is_aligned(const void* data, int64_t bytes) {
    return reinterpret_cast<uintptr_t>(data) % bytes == 0;
}

// A negative `dim` counts from the end.
inline int64_t size_of(const Array* array, int dim) {
    return array->shape[dim < 0 ? dim + array->ndim : dim];
}

inline int64_t count_of(const Array* array, int first, int end) {
    int64_t count = 1;
    for (int dim = first; dim < end; dim++) count *= array->shape[dim];
    return count;
}

inline bool is_dense(const Array* array) {
    int64_t step = 1;
    for (int dim = array->ndim; dim--; step *= array->shape[dim]) {
        if (array->shape[dim] != 1 && array->strides[dim] != step) return false;
    }
    return true;
}

inline bool share_dims(const Array* a, const Array* b, int count) {
    return a->ndim >= count && b->ndim >= count && std::equal(a->shape, a->shape + count, b->shape);
}

inline bool is_like(const Array* array, const Array* model) {
    return array && array->dtype == model->dtype && array->ndim == model->ndim &&
           share_dims(array, model, model->ndim);
}

inline bool holds(const Array* array, int dtype, int64_t count) {
    return array && array->dtype == dtype && array->numel == count;
}

inline bool has_room(const Array* out, int dtype, int64_t count) {
    return holds(out, dtype, count) && is_dense(out);
}

inline bool has_shape(const Array* array, int dtype, std::initializer_list<int64_t> shape) {
    return array && array->dtype == dtype &&
           std::equal(shape.begin(), shape.end(), array->shape, array->shape + array->ndim);
}

// An array with a header of its own, which starts out in row-major order.
struct View : Array {
    int64_t own_shape[MAX_DIMS], own_strides[MAX_DIMS];

    View(char* data, int dtype, const int64_t* sizes, int ndim)
        : Array{data, own_shape, own_strides, 1, ndim, uint8_t(dtype), false, false} {
        for (int dim = ndim; dim--; numel *= sizes[dim]) {
            shape[dim] = sizes[dim], strides[dim] = numel;
        }
    }

    View(char* data, int dtype, const Array* model)
        : View(data, dtype, model->shape, model->ndim) {}
    View(const View&) = delete;
};

// A batch of matrices.
struct Matrices {
    char* data;
    int dtype;
    int64_t shape[3], strides[3];

    static Matrices dense(char* data, int dtype, int64_t batch, int64_t rows, int64_t columns) {
        return {data, dtype, {batch, rows, columns}, {rows * columns, columns, 1}};
    }

    Matrices transposed() const {
        return {data, dtype, {shape[0], shape[2], shape[1]}, {strides[0], strides[2], strides[1]}};
    }

    Matrices part(int dim, int64_t first, int64_t count) const {
        Matrices found = *this;
        found.data += first * strides[dim] * itemsize(dtype);
        found.shape[dim] = count;
        return found;
    }

    Matrices batch(int64_t first, int64_t count) const { return part(0, first, count); }
    Matrices rows(int64_t first, int64_t count) const { return part(1, first, count); }
    Matrices columns(int64_t first, int64_t count) const { return part(2, first, count); }

    bool lies_by_rows() const {
        return (shape[2] == 1 || strides[2] == 1) && (shape[1] == 1 || strides[1] >= shape[2]);
    }

    Array array() {
        return {data, shape,          strides, shape[0] * shape[1] * shape[2],
                3,    uint8_t(dtype), false,   false};
    }
};

// False unless one stride leads through all the leading dims.
inline bool as_matrices(const Array* array, Matrices* into) {
    const int rows = array->ndim - 2;
    Matrices found{array->data, array->dtype, {1, size_of(array, -2), size_of(array, -1)}, {}};
    std::copy_n(array->strides + rows, 2, found.strides + 1);
    for (int dim = rows; dim--; found.shape[0] *= array->shape[dim]) {
        if (array->shape[dim] == 1) continue;
        if (found.shape[0] == 1) found.strides[0] = array->strides[dim];
        if (array->strides[dim] != found.strides[0] * found.shape[0]) return false;
    }
    *into = found;
    return found.strides[0] >= 0;
}

}  // namespace cygrad::cuda
