// Turns the shapes and strides of some arrays into the arguments of a launch.
#pragma once

#include <stdlib.h>
#include <string.h>

#include "kernels/arguments.h"
#include "kernels/convert.h"

namespace cygrad::cuda {

inline int ceil_log2(int64_t count) { return count <= 1 ? 0 : 64 - __builtin_clzll(count - 1); }
inline int64_t ceil_divide(int64_t count, int64_t by) { return (count + by - 1) / by; }
inline int64_t power_of_two(int64_t at_least) { return int64_t(1) << ceil_log2(at_least); }

// Whole warps, and a power of two, as teams need.
inline int block_size(int64_t threads) {
    return threads >= THREADS ? THREADS : threads <= 32 ? 32 : int(power_of_two(threads));
}

inline Divider divider(int64_t size) {
    int shift = ceil_log2(size);
    unsigned __int128 excess = (uint64_t(1) << shift) - uint64_t(size);
    return {size, uint64_t((excess << 64) / uint64_t(size)) + 1, shift};
}

inline bool has_lane(const Kernel* kernel, int dtype) {
    return kernel->loops[lane_of(dtype)][BASELINE] != nullptr;
}

template <class T>
inline void pass_as(Operand* operand, const Array* scalar) {
    T value = load_any<T>(scalar->data, scalar->dtype);
    memcpy(operand->value, &value, sizeof value);
}

inline void pass_by_value(Operand* operand, const Array* scalar, int lane) {
    operand->data = nullptr;
    if (lane == LANE_INT) pass_as<int64_t>(operand, scalar);
    else if (lane == LANE_FLOAT) pass_as<float>(operand, scalar);
    else if (lane == LANE_DOUBLE) pass_as<double>(operand, scalar);
    else pass_as<Complex<double>>(operand, scalar);
}

// The bytes from an array's lowest address to its highest, as offsets from its first element.
inline void find_bounds(const Array* array, int64_t* low, int64_t* high) {
    *low = 0;
    *high = itemsize(array->dtype);
    for (int dim = 0; dim < array->ndim; dim++) {
        int64_t reach = (array->shape[dim] - 1) * array->strides[dim] * itemsize(array->dtype);
        *(reach < 0 ? low : high) += reach;
    }
}

// One shape, innermost dim first, and each array's strides over it in bytes.
struct Walk {
    int rank, count;
    int64_t sizes[MAX_DIMS];
    int64_t strides[MAX_INPUTS + 1][MAX_DIMS];
    char* data[MAX_INPUTS + 1];
    int dtypes[MAX_INPUTS + 1];

    void start(const int64_t* shape, int ndim) {
        rank = ndim;
        count = 0;
        for (int dim = 0; dim < rank; dim++) sizes[dim] = shape[ndim - 1 - dim];
    }

    // The array broadcasts to the shape.
    void add(const Array* array) {
        int64_t width = itemsize(array->dtype);
        for (int dim = 0; dim < rank; dim++) {
            int own = array->ndim - 1 - dim;
            bool moves = own >= 0 && array->shape[own] != 1;
            strides[count][dim] = moves ? array->strides[own] * width : 0;
        }
        data[count] = array->data;
        dtypes[count++] = array->dtype;
    }

    // Puts the dims in the order in which the first array lies in memory.
    void sort() {
        const int64_t* first = strides[0];
        for (int next = 1; next < rank; next++) {
            for (int dim = next; dim && llabs(first[dim]) < llabs(first[dim - 1]); dim--) {
                swap(sizes + dim);
                for (int k = 0; k < count; k++) swap(strides[k] + dim);
            }
        }
    }

    // Leaves as few dims as keep the order of the elements, and at least one.
    void merge() {
        int merged = 0;
        for (int dim = 0; dim < rank; dim++) {
            if (sizes[dim] == 1) continue;
            bool continues = merged > 0;
            for (int k = 0; continues && k < count; k++) {
                continues = strides[k][dim] == strides[k][merged - 1] * sizes[merged - 1];
            }
            if (continues) {
                sizes[merged - 1] *= sizes[dim];
                continue;
            }
            for (int k = 0; k < count; k++) strides[k][merged] = strides[k][dim];
            sizes[merged++] = sizes[dim];
        }
        rank = merged ? merged : 1;
        if (merged) return;
        sizes[0] = 1;
        for (int k = 0; k < count; k++) strides[k][0] = 0;
    }

    // Dims beyond MAX_RANK are walked by the host in row-major order, a launch for each piece.
    int64_t pieces() const {
        int64_t total = 1;
        for (int dim = MAX_RANK; dim < rank; dim++) total *= sizes[dim];
        return total;
    }

    void describe(Extent* extent, Operand* operands, int64_t piece) const {
        int inner = rank < MAX_RANK ? rank : MAX_RANK;
        extent->rank = inner;
        extent->count = 1;
        for (int dim = 0; dim < inner; dim++) extent->count *= sizes[dim];
        for (int dim = 0; dim < inner - 1; dim++) extent->dims[dim] = divider(sizes[dim]);
        for (int k = 0; k < count; k++) {
            operands[k].data = data[k];
            operands[k].dtype = dtypes[k];
            for (int dim = 0; dim < inner; dim++) operands[k].strides[dim] = strides[k][dim];
        }
        for (int dim = inner; dim < rank; piece /= sizes[dim++]) {
            int64_t coordinate = piece % sizes[dim];
            for (int k = 0; k < count; k++) operands[k].data += coordinate * strides[k][dim];
        }
    }

    // Whether every run of `width` elements of an array is adjacent, and aligned to its size.
    bool packs(int k, int width) const {
        int64_t bytes = width * itemsize(dtypes[k]);
        uint64_t bits = reinterpret_cast<uintptr_t>(data[k]);
        for (int dim = 1; dim < rank; dim++) bits |= strides[k][dim];
        return strides[k][0] == itemsize(dtypes[k]) && bits % bytes == 0;
    }

private:
    static void swap(int64_t* second) {
        int64_t first = second[-1];
        second[-1] = second[0];
        second[0] = first;
    }
};

}  // namespace cygrad::cuda
