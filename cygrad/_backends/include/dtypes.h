// The one table of dtypes. Every other list of them, in C++, CUDA and Python, is made from it.
#pragma once

// The constant, the name, the kind, the bytes, the type in memory, the bits that hold a value's
// digits and its exponent, whether it has a sign, and the word in `FloatTensor`. Rows of one kind
// stay together, in the order of the kinds. INT64 ends its kind, and FLOAT16 and COMPLEX64 begin
// theirs, so comparing with one of those tests the kind. Within a kind they go by size.
#define CYGRAD_DTYPES(X)                                                                     \
    X(BOOL, "bool", KIND_BOOL, 1, Bool, 1, 0, false, "Bool")                                 \
    X(UINT8, "uint8", KIND_INT, 1, uint8_t, 8, 0, false, "Byte")                             \
    X(INT8, "int8", KIND_INT, 1, int8_t, 7, 0, true, "Char")                                 \
    X(UINT16, "uint16", KIND_INT, 2, uint16_t, 16, 0, false, "UInt16")                       \
    X(INT16, "int16", KIND_INT, 2, int16_t, 15, 0, true, "Short")                            \
    X(UINT32, "uint32", KIND_INT, 4, uint32_t, 32, 0, false, "UInt32")                       \
    X(INT32, "int32", KIND_INT, 4, int32_t, 31, 0, true, "Int")                              \
    X(UINT64, "uint64", KIND_INT, 8, uint64_t, 64, 0, false, "UInt64")                       \
    X(INT64, "int64", KIND_INT, 8, int64_t, 63, 0, true, "Long")                             \
    X(FLOAT16, "float16", KIND_FLOAT, 2, Half, 11, 5, true, "Half")                          \
    X(BFLOAT16, "bfloat16", KIND_FLOAT, 2, BFloat16, 8, 8, true, "BFloat16")                 \
    X(FLOAT32, "float32", KIND_FLOAT, 4, float, 24, 8, true, "Float")                        \
    X(FLOAT64, "float64", KIND_FLOAT, 8, double, 53, 11, true, "Double")                     \
    X(COMPLEX64, "complex64", KIND_COMPLEX, 8, Complex<float>, 24, 8, true, "ComplexFloat") \
    X(COMPLEX128, "complex128", KIND_COMPLEX, 16, Complex<double>, 53, 11, true, "ComplexDouble")
