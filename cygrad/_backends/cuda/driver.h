// The functions of the CUDA driver and of cuBLAS that the back end calls. They are looked up at
// run time, so that building needs no toolkit. The tests compare them with NVIDIA's headers.
#pragma once

#include <dlfcn.h>
#include <stddef.h>

namespace cygrad::cuda {

typedef unsigned long long DevicePointer;

#define CYGRAD_DRIVER_FUNCTIONS(X)                                                             \
    X(cuInit, unsigned)                                                                        \
    X(cuGetErrorString, int, const char**)                                                     \
    X(cuDeviceGet, int*, int)                                                                  \
    X(cuDeviceGetName, char*, int, int)                                                        \
    X(cuDeviceGetAttribute, int*, int, int)                                                    \
    X(cuDevicePrimaryCtxRetain, void**, int)                                                   \
    X(cuCtxGetCurrent, void**)                                                                 \
    X(cuCtxSetCurrent, void*)                                                                  \
    X(cuCtxSynchronize, void)                                                                  \
    X(cuStreamCreate, void**, unsigned)                                                        \
    X(cuStreamQuery, void*)                                                                    \
    X(cuStreamIsCapturing, void*, int*)                                                        \
    X(cuStreamWaitEvent, void*, void*, unsigned)                                               \
    X(cuEventCreate, void**, unsigned)                                                         \
    X(cuEventDestroy_v2, void*)                                                                \
    X(cuEventRecord, void*, void*)                                                             \
    X(cuEventQuery, void*)                                                                     \
    X(cuEventSynchronize, void*)                                                               \
    X(cuEventElapsedTime, float*, void*, void*)                                                \
    X(cuMemGetInfo_v2, size_t*, size_t*)                                                       \
    X(cuModuleLoadData, void**, const void*)                                                   \
    X(cuModuleUnload, void*)                                                                   \
    X(cuModuleGetFunction, void**, void*, const char*)                                         \
    X(cuLaunchKernel, void*, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned,       \
      unsigned, void*, void**, void**)                                                         \
    X(cuMemHostAlloc, void**, size_t, unsigned)                                                \
    X(cuMemHostGetDevicePointer_v2, DevicePointer*, void*, unsigned)                           \
    X(cuMemcpyHtoD_v2, DevicePointer, const void*, size_t)                                     \
    X(cuMemcpyHtoDAsync_v2, DevicePointer, const void*, size_t, void*)                         \
    X(cuMemcpyDtoH_v2, void*, DevicePointer, size_t)                                           \
    X(cuMemsetD8Async, DevicePointer, unsigned char, size_t, void*)

#define CYGRAD_BLAS_FUNCTIONS(X)                                                               \
    X(cublasCreate_v2, void**)                                                                 \
    X(cublasSetMathMode, void*, int)                                                           \
    X(cublasSetStream_v2, void*, void*)                                                        \
    X(cublasGemmEx, void*, int, int, int, int, int, const void*, const void*, int, int,        \
      const void*, int, int, const void*, void*, int, int, int, int)                           \
    X(cublasGemmStridedBatchedEx, void*, int, int, int, int, int, const void*, const void*,    \
      int, int, long long, const void*, int, int, long long, const void*, void*, int, int,     \
      long long, int, int, int)

constexpr int CAPABILITY_MAJOR = 75, CAPABILITY_MINOR = 76;
constexpr unsigned PORTABLE_AND_MAPPED = 3;
constexpr unsigned SLEEPING_EVENT = 1, UNTIMED_EVENT = 2;
constexpr int OUT_OF_MEMORY = 2, NOT_READY = 600;

constexpr int REAL_16 = 2, BRAIN_16 = 14, REAL_32 = 0, REAL_64 = 1;
constexpr int COMPLEX_32 = 4, COMPLEX_64 = 5;
constexpr int COMPUTE_32 = 68, COMPUTE_64 = 70, COMPUTE_TF32 = 77, DEFAULT_ALGORITHM = -1;
constexpr int FULL_PRECISION_SUMS = 16;  // Partial sums of float16 products stay in float32.
constexpr int BLAS_OUT_OF_MEMORY = 3;

#define CYGRAD_DECLARE(name, ...) int (*name)(__VA_ARGS__);
#define CYGRAD_BIND(name, ...) \
    if (!(name = reinterpret_cast<decltype(name)>(dlsym(library, #name)))) return #name;

// Each `bind` returns the name of a function that the library lacks, or null.
struct Driver {
    CYGRAD_DRIVER_FUNCTIONS(CYGRAD_DECLARE)

    const char* bind(void* library) {
        CYGRAD_DRIVER_FUNCTIONS(CYGRAD_BIND)
        return nullptr;
    }
};

struct Blas {
    CYGRAD_BLAS_FUNCTIONS(CYGRAD_DECLARE)

    const char* bind(void* library) {
        CYGRAD_BLAS_FUNCTIONS(CYGRAD_BIND)
        return nullptr;
    }
};

#undef CYGRAD_DECLARE
#undef CYGRAD_BIND

}  // namespace cygrad::cuda
