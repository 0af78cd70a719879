// What the kernels of linear algebra share: the matrices of a batch, and how threads divide them.
#pragma once

#include <cmath>
#include <complex>

#include "kernels/linalg/lapack.h"
#include "kernels/work.h"
#include "runtime/kernel.h"

namespace cygrad::cpu::linalg {

using lapack::IS_COMPLEX;

template <class T>
using RealOf = decltype(std::real(T()));

template <class T>
constexpr int DTYPE = !IS_COMPLEX<T> ? DTYPE_OF<T> : sizeof(T) == 8 ? COMPLEX64 : COMPLEX128;

// Calls `body` with a number of that dtype, to take its type from.
template <class Body>
void with_blas_type(int dtype, const Body& body) {
    if (dtype == COMPLEX64) return body(std::complex<float>());
    if (dtype == COMPLEX128) return body(std::complex<double>());
    with_real(dtype, body);
}

template <class T>
T conjugate(T value) {
    if constexpr (IS_COMPLEX<T>) return std::conj(value);
    return value;
}

template <class T>
T not_a_number() {
    constexpr auto QUIET = std::numeric_limits<RealOf<T>>::quiet_NaN();
    if constexpr (IS_COMPLEX<T>) return {QUIET, QUIET};
    return QUIET;
}

// LAPACK and BLAS skip work for zeros and compare with NaN, so they lose NaN and infinities. What
// fails this test is done in plain arithmetic, or is kept from them.
template <class T>
bool is_finite(const T* values, int64_t count) {
    const RealOf<T>* parts = reinterpret_cast<const RealOf<T>*>(values);
    double zero;
    vectorised([&](auto bytes) CYGRAD_INLINE_LAMBDA {
        zero = sum_of<RealOf<T>, bytes.value>(count * (1 + IS_COMPLEX<T>),
                                              CYGRAD_TERM { return at(parts) - at(parts); });
    });
    return zero == 0;
}

// One matrix. Strides count elements.
template <class T>
struct View {
    T* data;
    int64_t rows, columns, pitch, step;

    static View by_columns(T* data, int64_t rows, int64_t columns) {
        return {data, rows, columns, 1, rows};
    }

    T& operator()(int64_t row, int64_t column) const { return data[row * pitch + column * step]; }
    View transposed() const { return {data, columns, rows, step, pitch}; }
    View some_columns(int64_t first, int64_t count) const {
        return {data + first * step, rows, count, pitch, step};
    }

    // Whether each row is adjacent in memory, and clear of the next.
    bool is_by_rows() const { return step == 1 && pitch >= columns; }

    // The source is at least as large.
    void fill_from(const View& source) const {
        if (rows * columns <= 256) {
            for (int64_t i = 0; i < rows; i++) {
                for (int64_t j = 0; j < columns; j++) (*this)(i, j) = source(i, j);
            }
            return;
        }
        int64_t shape[] = {rows, columns}, to[] = {pitch, step}, from[] = {source.pitch, source.step};
        auto array = [&](T* first, int64_t* strides) {
            bool dense = strides[0] == columns && strides[1] == 1;
            return Array{(char*)first, shape, strides, rows * columns, 2, DTYPE<T>, dense, true};
        };
        cpu::copy(array(data, to), array(source.data, from));
    }
};

// The matrices in the last two dims of an array, which is not empty and may have any strides.
struct Batch {
    const Array& array;
    int64_t rows, columns, count;

    explicit Batch(Operand matrices)
        : array(*matrices), rows(matrices.size(-2)), columns(matrices.size(-1)),
          count(array.numel / (rows * columns)) {}

    template <class T>
    View<T> at(int64_t index) const {
        T* data = reinterpret_cast<T*>(array.data);
        for (int dim = array.ndim - 3; index > 0; index /= array.shape[dim--]) {
            data += index % array.shape[dim] * array.strides[dim];
        }
        return {data, rows, columns, array.strides[array.ndim - 2], array.strides[array.ndim - 1]};
    }

    // That another operand, if it is there, has the same batch and then these dims.
    void require_beside(Operand other, int dtype, std::initializer_list<int64_t> own) const {
        if (!other) return;
        int leading = array.ndim - 2;
        require(other->dtype == dtype && other->ndim == leading + int(own.size()));
        require(std::equal(array.shape, array.shape + leading, other->shape));
        require(std::equal(own.begin(), own.end(), other->shape + leading));
    }

    // The same, for a result that LAPACK writes in place.
    void require_by_columns(Operand other, int64_t height, int64_t width) const {
        require_beside(other, array.dtype, {height, width});
        int64_t dim = array.ndim - 2;
        require(!other || ((height == 1 || other->strides[dim] == 1) &&
                           (width == 1 || other->strides[dim + 1] == height)));
    }
};

// The rows and columns of a launch's operand, before anything has been checked.
struct Sizes {
    double rows = 1, columns = 1, count = 1;

    explicit Sizes(const Array* array) {
        if (!array || array->ndim < 2) return;
        rows = array->shape[array->ndim - 2];
        columns = array->shape[array->ndim - 1];
        count = array->numel / (rows * columns);
    }

    double cube() const { return rows * columns * std::min(rows, columns); }
};

// How a batch is divided. Work is counted in multiplications.
struct Effort {
    double count, each;
    bool plain;  // It needs no library.

    double total() const { return count * (each + (plain ? 100 : 1000)); }

    int64_t workers() const {
        if (!plain && !can_hold_blas_threads(SCIPY_BLAS)) return 1;
        return std::min<int64_t>(workers_for(total()), 32);  // OpenBLAS has only so many buffers.
    }

    // Where our pool cannot share the work, BLAS's own threads may. They spin afterwards, which
    // costs the operators that follow more than the threads save on smaller work.
    bool holds_blas() const {
        return !plain && (each < 2e8 || thread_count() == 1 || (count > 1 && workers() > 1));
    }

    bool plan(Routine& routine) const {
        routine.work = int64_t(std::min(total(), 1e15));
        routine.multiplies = holds_blas();
        return true;
    }
};

// A worker's scratch memory, which is asked for in parts before it exists.
class Workspace {
public:
    template <class T>
    struct Part {
        int64_t offset;

        T* in(double* room) const { return reinterpret_cast<T*>(room + offset); }
    };

    template <class T>
    Part<T> add(double count) {
        Part<T> part{size_};
        if (count > 0x1p50) throw std::bad_alloc();
        size_ += rounded_up(parts_of(int64_t(count) * sizeof(T), sizeof(double)), 8);
        return part;
    }

    int64_t size() const { return size_; }

private:
    int64_t size_ = 0;
};

// Calls `body(index, room)` for each matrix.
template <class Body>
void for_each_matrix(const Effort& effort, const Workspace& workspace, const Body& body) {
    bool serial = effort.holds_blas();
    share<double>(int64_t(effort.count), effort.workers(), workspace.size(),
                  [&](int64_t index, double* room) {
                      SerialBlas held(SCIPY_BLAS, serial);
                      body(index, room);
                  });
}

// Up to so many rows, plain loops are done before LAPACK has started.
inline bool is_tiny(const Array* matrices) {
    Sizes sizes(matrices);
    return matrices && std::max(sizes.rows, sizes.columns) <= (REALS >> matrices->dtype & 1 ? 12 : 6);
}

}  // namespace cygrad::cpu::linalg
