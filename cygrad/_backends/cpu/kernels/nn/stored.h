// Operands of 16 bits, which the layers widen a piece at a time and compute on as float32.
#pragma once

#include "kernels/work.h"
#include "runtime/kernel.h"
#include "runtime/tile.h"

namespace cygrad::cpu::stored {

inline int computing_dtype(int dtype) { return is_narrow(dtype) ? FLOAT32 : dtype; }

// Adjacent elements that are computed on as `T`. They are kept as that, or in half the bits.
template <class T>
struct Elements {
    char* data = nullptr;
    int dtype = DTYPE_OF<T>;

    Elements() = default;
    Elements(char* data, int dtype) : data(data), dtype(dtype) {}
    Elements(T* values) : data(reinterpret_cast<char*>(values)) {}
    Elements(Operand operand) {
        if (!operand) return;
        data = operand->data, dtype = operand->dtype;
        require(computing_dtype(dtype) == DTYPE_OF<T>);
    }

    explicit operator bool() const { return data != nullptr; }
    bool is_half() const { return sizeof(T) == 4 && is_narrow(dtype); }
    T* wide() const { return reinterpret_cast<T*>(data); }

    // Calls `body` with a pointer to the type in memory.
    template <class Body>
    void visit(const Body& body) const {
        if constexpr (sizeof(T) == 4) {
            if (dtype == FLOAT16) return body(reinterpret_cast<math::Half*>(data));
            if (dtype == BFLOAT16) return body(reinterpret_cast<math::BFloat16*>(data));
        }
        body(wide());
    }

    void copy_to(T* to, int64_t at, int64_t n) const {
        if (is_half()) return cast(to, FLOAT32, data + 2 * at, dtype, n);
        memcpy(to, wide() + at, n * sizeof(T));
    }

    void copy_from(const T* from, int64_t at, int64_t n) const {
        if (is_half()) return cast(data + 2 * at, dtype, from, FLOAT32, n);
        memcpy(wide() + at, from, n * sizeof(T));
    }

    // These three touch the buffer only for halves. What is put in `room` needs a `commit`.
    CYGRAD_INLINE const T* read(int64_t at, int64_t n, T* buffer) const {
        return is_half() ? (copy_to(buffer, at, n), buffer) : wide() + at;
    }
    CYGRAD_INLINE T* room(int64_t at, T* buffer) const { return is_half() ? buffer : wide() + at; }
    CYGRAD_INLINE void commit(int64_t at, int64_t n, const T* buffer) const {
        if (is_half()) copy_from(buffer, at, n);
    }
};

// A dense operand as `T`, all at once. It is null for an absent one.
template <class T>
class Whole {
public:
    explicit Whole(DenseIn operand) : Whole(operand, true) {}
    explicit Whole(Maybe<DenseIn> operand) : Whole(operand, true) {}
    explicit Whole(DenseOut operand) : Whole(operand, false) {}

    T* data() const { return values_; }
    void commit() const {
        if (elements_.is_half()) copy(*operand_, copy_);
    }

private:
    Whole(Operand operand, bool reads) : operand_(operand), elements_(operand) {
        values_ = elements_.wide();
        if (!elements_.is_half()) return;
        copy_ = memory_.like(*operand, FLOAT32);
        values_ = reinterpret_cast<T*>(copy_.data);
        if (reads) copy(copy_, *operand);
    }

    Operand operand_;
    Elements<T> elements_;
    Scratch memory_;
    Array copy_{};
    T* values_;
};

}  // namespace cygrad::cpu::stored
