// How a C++ function becomes the CPU's kernel for a primitive:
//
//     void scale(DenseOut out, DenseIn source, double factor) { ... }
//     CYGRAD_KERNEL(scale).dtypes(REALS);
//
// Its parameters are the primitive's operands, outputs first, and then its parameters. It runs
// without the GIL. Python can hand it any tensors, so it must `require` whatever it relies on.
#pragma once

#include <stdio.h>
#include <string.h>

#include <initializer_list>
#include <optional>
#include <string>
#include <string_view>
#include <type_traits>

#include "half.h"
#include "launch.h"
#include "runtime/scratch.h"

namespace cygrad::cpu {

void copy(const Array& out, const Array& source) noexcept;

// Not from a task on the pool: set a flag there, and fail afterwards.
template <class... Values>
[[noreturn]] void fail(FailureKind kind, const char* format, Values... values) {
    Failure failure{kind, {}};
    snprintf(failure.message, sizeof failure.message, format, values..., 0);
    throw failure;
}

// For what the operator has checked already, but `.data` or a private caller can undo.
inline void require(bool holds) {
    if (!holds) throw Failure{RUNTIME_FAILURE, {}};
}

struct Operand {
    const Array* array;

    explicit operator bool() const { return array != nullptr; }
    operator const Array&() const { return *array; }
    const Array& operator*() const { return *array; }
    const Array* operator->() const { return array; }

    // Null for an absent operand.
    template <class T = void>
    T* data() const {
        return array ? reinterpret_cast<T*>(array->data) : nullptr;
    }

    // The length of a dim, which may count from the end.
    int64_t size(int dim) const {
        require(-array->ndim <= dim && dim < array->ndim);
        return array->shape[dim < 0 ? dim + array->ndim : dim];
    }

    // These three hold for an absent operand.
    void require_count(int dtype, int64_t count) const {
        require(!array || (array->dtype == dtype && array->numel == count));
    }
    void require_shape(int dtype, std::initializer_list<int64_t> shape) const {
        require_shape(dtype, int(shape.size()), shape.begin());
    }
    void require_like(const Array& model) const {
        require_shape(model.dtype, model.ndim, model.shape);
    }

    void require_shape(int dtype, int ndim, const int64_t* shape) const {
        if (!array) return;
        require(array->dtype == dtype && array->ndim == ndim);
        for (int dim = 0; dim < ndim; dim++) require(array->shape[dim] == shape[dim]);
    }
};

template <char ACCESS, bool DENSE, bool OPTIONAL = false>
struct OperandOf : Operand {
    typedef OperandOf<ACCESS, DENSE, true> Optional;
};

// An output overlaps neither itself nor an input. A dense operand is contiguous: an input is copied
// if need be, and an output is refused.
typedef OperandOf<'r', false> In;
typedef OperandOf<'r', true> DenseIn;
typedef OperandOf<'w', false> Out;
typedef OperandOf<'w', true> DenseOut;
typedef OperandOf<'u', false> InOut;
template <class T>
using Maybe = typename T::Optional;

// All the operands that are left.
template <char ACCESS>
struct Rest {
    const Array* const* arrays;
    int count;
};

struct Ints {
    const int64_t* values;
    int64_t count;

    const int64_t* begin() const { return values; }
    const int64_t* end() const { return values + count; }
    int64_t operator[](int64_t index) const {
        require(0 <= index && index < count);
        return values[index];
    }
};

template <int... DTYPES>
constexpr unsigned DTYPE_SET = (0u | ... | (1u << DTYPES));
constexpr unsigned REALS = DTYPE_SET<FLOAT32, FLOAT64>;
constexpr unsigned FLOATS = REALS | DTYPE_SET<FLOAT16, BFLOAT16>;
// The wider unsigned ones are too rare for kernels of their own.
constexpr unsigned INTEGERS = DTYPE_SET<UINT8, INT8, INT16, INT32, INT64>;
constexpr unsigned BLAS_DTYPES = REALS | DTYPE_SET<COMPLEX64, COMPLEX128>, ALL_DTYPES = ~0u;

// Calls `body` with a float or a double, to take its type from.
template <class Body>
auto with_real(int dtype, const Body& body) {
    require(REALS >> dtype & 1);
    return dtype == FLOAT32 ? body(float()) : body(double());
}

// These two call `body` with a value of the type in memory.
template <class Body>
void with_float(int dtype, const Body& body) {
    if (dtype == FLOAT16) return body(math::Half());
    if (dtype == BFLOAT16) return body(math::BFloat16());
    with_real(dtype, body);
}

template <class Body>
void with_ordered(int dtype, const Body& body) {
    switch (dtype) {
        case BOOL:
        case UINT8: return body(uint8_t());
        case INT8: return body(int8_t());
        case INT16: return body(int16_t());
        case INT32: return body(int32_t());
        case INT64: return body(int64_t());
        default: return with_float(dtype, body);
    }
}

// A kernel, and which launches it takes. The others go to the entry's decomposition.
struct Registration {
    const char* name;
    std::string signature;
    bool (*run)(const Launch*, Failure*) noexcept;
    Registration* next;
    unsigned dtype_set = ALL_DTYPES;
    int64_t element_cost = 8;
    bool with_empty = false, with_products = false;
    bool (*adjust)(const Launch&, Routine&) = nullptr;

    // Of the first operand that it reads.
    Registration& dtypes(unsigned set) { return dtype_set = set, *this; }
    // The work for each element of its largest operand, in additions.
    Registration& cost(int64_t work) { return element_cost = work, *this; }
    Registration& takes_empty() { return with_empty = true, *this; }
    Registration& multiplies() { return with_products = true, *this; }
    // The last word: it may change the routine's work and `multiplies`, or return false.
    Registration& plan(bool (*function)(const Launch&, Routine&)) {
        return adjust = function, *this;
    }
};

inline Registration* registrations = nullptr;

namespace unpacking {

struct Cursor {
    const Launch& launch;
    int operand = 0, word = 0;

    const Word& next() { return launch.words[word++]; }
};

template <class T, class = void>
struct Argument;

template <char ACCESS, bool DENSE, bool OPTIONAL>
struct Argument<OperandOf<ACCESS, DENSE, OPTIONAL>> {
    static constexpr char OPERANDS[] = {ACCESS, 0}, PARAMETERS[] = "";
    struct Room {
        Scratch scratch;
        Array packed;
    };
    OperandOf<ACCESS, DENSE, OPTIONAL> value;
    std::conditional_t<DENSE && ACCESS == 'r', Room, char> room;

    explicit Argument(Cursor& cursor) {
        const Array* array = value.array = cursor.launch.operands[cursor.operand++];
        require(OPTIONAL || array);
        if (!DENSE || !array || array->contiguous) return;
        require(ACCESS == 'r');
        if constexpr (DENSE && ACCESS == 'r') {
            room.packed = room.scratch.like(*array, array->dtype);
            copy(room.packed, *array);
            value.array = &room.packed;
        }
    }
};

template <char ACCESS>
struct Argument<Rest<ACCESS>> {
    static constexpr char OPERANDS[] = {ACCESS, '*', 0}, PARAMETERS[] = "";
    Rest<ACCESS> value;

    explicit Argument(Cursor& cursor)
        : value{cursor.launch.operands + cursor.operand, cursor.launch.count - cursor.operand} {}
};

template <char LETTER>
struct Parameter {
    static constexpr char OPERANDS[] = "", PARAMETERS[] = {LETTER, 0};
};

template <class T>
struct Argument<T, std::enable_if_t<std::is_same_v<T, int64_t> || std::is_same_v<T, bool> ||
                                    std::is_enum_v<T>>> : Parameter<'i'> {
    T value;

    explicit Argument(Cursor& cursor) : value(T(cursor.next().integer)) {}
};

template <class T>
struct Argument<const T*> : Parameter<'i'> {
    const T* value;

    explicit Argument(Cursor& cursor) : value(static_cast<const T*>(cursor.next().address)) {}
};

template <>
struct Argument<double> : Parameter<'f'> {
    double value;

    explicit Argument(Cursor& cursor) : value(cursor.next().real) {}
};

template <class T>
struct Argument<std::optional<T>> : Parameter<std::is_same_v<T, double> ? 'F' : 'I'> {
    std::optional<T> value;

    explicit Argument(Cursor& cursor) {
        bool present = cursor.next().integer;
        Argument<T> given(cursor);
        if (present) value = given.value;
    }
};

template <>
struct Argument<Ints> : Parameter<'l'> {
    Ints value;

    explicit Argument(Cursor& cursor) {
        const Word* count = &cursor.next();
        value = {reinterpret_cast<const int64_t*>(count + 1), count->integer};
        cursor.word += int(value.count);
    }
};

template <>
struct Argument<std::string_view> : Parameter<'s'> {
    std::string_view value;

    explicit Argument(Cursor& cursor) {
        const Word* length = &cursor.next();
        value = {reinterpret_cast<const char*>(length + 1), size_t(length->integer)};
        cursor.word += int((value.size() + sizeof(Word) - 1) / sizeof(Word));
    }
};

template <class... T>
struct Types {};

template <auto FUNCTION, class... Done>
void call(Cursor&, Types<>, Done... done) {
    FUNCTION(done...);
}

template <auto FUNCTION, class First, class... Others, class... Done>
void call(Cursor& cursor, Types<First, Others...>, Done... done) {
    Argument<First> argument(cursor);
    call<FUNCTION>(cursor, Types<Others...>(), done..., argument.value);
}

template <auto FUNCTION, class... T>
bool run(const Launch* launch, Failure* failure) noexcept {
    try {
        Cursor cursor{*launch};
        call<FUNCTION>(cursor, Types<T...>());
        return true;
    } catch (const Failure& thrown) {
        *failure = thrown;
    } catch (const std::exception&) {  // Containers say in two ways that they have no room.
        *failure = {MEMORY_FAILURE, {}};
    }
    return false;
}

template <auto FUNCTION, class... T>
Registration& enrol(const char* name, void (*)(T...)) {
    static Registration registration{
        name,
        (std::string() + ... + Argument<T>::OPERANDS) + ":" +
            (std::string() + ... + Argument<T>::PARAMETERS),
        run<FUNCTION, T...>, registrations};
    return *(registrations = &registration);
}

}  // namespace unpacking

#define CYGRAD_KERNEL_NAMED(name, function)                                          \
    [[maybe_unused]] static const ::cygrad::cpu::Registration& name##_registration = \
        ::cygrad::cpu::unpacking::enrol<function>(#name, function)
#define CYGRAD_KERNEL(function) CYGRAD_KERNEL_NAMED(function, function)

}  // namespace cygrad::cpu
