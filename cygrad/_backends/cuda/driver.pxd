cdef extern from "driver.h" namespace "cygrad::cuda" nogil:
    ctypedef unsigned long long DevicePointer

    enum:
        CAPABILITY_MAJOR
        CAPABILITY_MINOR
        PORTABLE_AND_MAPPED
        SLEEPING_EVENT
        UNTIMED_EVENT
        OUT_OF_MEMORY
        NOT_READY
        REAL_16
        BRAIN_16
        REAL_32
        REAL_64
        COMPLEX_32
        COMPLEX_64
        COMPUTE_32
        COMPUTE_64
        COMPUTE_TF32
        DEFAULT_ALGORITHM
        FULL_PRECISION_SUMS
        BLAS_OUT_OF_MEMORY

    cppclass Driver:
        const char* bind(void* library)
        int cuInit(unsigned flags)
        int cuGetErrorString(int status, const char** text)
        int cuDeviceGet(int* device, int index)
        int cuDeviceGetName(char* name, int length, int device)
        int cuDeviceGetAttribute(int* value, int attribute, int device)
        int cuDevicePrimaryCtxRetain(void** context, int device)
        int cuCtxGetCurrent(void** context)
        int cuCtxSetCurrent(void* context)
        int cuCtxSynchronize()
        int cuStreamCreate(void** stream, unsigned flags)
        int cuStreamQuery(void* stream)
        int cuStreamIsCapturing(void* stream, int* status)
        int cuStreamWaitEvent(void* stream, void* event, unsigned flags)
        int cuEventCreate(void** event, unsigned flags)
        int cuEventDestroy_v2(void* event)
        int cuEventRecord(void* event, void* stream)
        int cuEventQuery(void* event)
        int cuEventSynchronize(void* event)
        int cuEventElapsedTime(float* milliseconds, void* start, void* end)
        int cuMemGetInfo_v2(size_t* free, size_t* total)
        int cuModuleLoadData(void** module, const void* image)
        int cuModuleUnload(void* module)
        int cuModuleGetFunction(void** function, void* module, const char* name)
        int cuLaunchKernel(
            void* function, unsigned grid_x, unsigned grid_y, unsigned grid_z, unsigned block_x,
            unsigned block_y, unsigned block_z, unsigned shared_bytes, void* stream,
            void** arguments, void** extra
        )
        int cuMemHostAlloc(void** host, size_t nbytes, unsigned flags)
        int cuMemHostGetDevicePointer_v2(DevicePointer* mapped, void* host, unsigned flags)
        int cuMemcpyHtoD_v2(DevicePointer target, const void* host, size_t nbytes)
        int cuMemcpyHtoDAsync_v2(
            DevicePointer target, const void* host, size_t nbytes, void* stream
        )
        int cuMemcpyDtoH_v2(void* host, DevicePointer source, size_t nbytes)
        int cuMemsetD8Async(DevicePointer target, unsigned char byte, size_t nbytes, void* stream)

    cppclass Blas:
        const char* bind(void* library)
        int cublasCreate_v2(void** handle)
        int cublasSetMathMode(void* handle, int mode)
        int cublasSetStream_v2(void* handle, void* stream)
        int cublasGemmEx(
            void* handle, int transpose_a, int transpose_b, int m, int n, int k, const void* alpha,
            const void* a, int a_type, int lda, const void* b, int b_type, int ldb,
            const void* beta, void* c, int c_type, int ldc, int compute_type, int algorithm
        )
        int cublasGemmStridedBatchedEx(
            void* handle, int transpose_a, int transpose_b, int m, int n, int k, const void* alpha,
            const void* a, int a_type, int lda, long long a_stride,
            const void* b, int b_type, int ldb, long long b_stride,
            const void* beta, void* c, int c_type, int ldc, long long c_stride,
            int batch, int compute_type, int algorithm
        )
