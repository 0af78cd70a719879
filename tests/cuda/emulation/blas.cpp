// cuBLAS's general products, column-major, with the checks that its manual lists.
#include <library_types.h>

#include "driver.h"
#include "emulator.h"
#include "kernels/convert.h"

using namespace cygrad;
using namespace cygrad::cuda;

static_assert(REAL_16 == CUDA_R_16F && REAL_32 == CUDA_R_32F && REAL_64 == CUDA_R_64F);
static_assert(BRAIN_16 == CUDA_R_16BF && COMPLEX_32 == CUDA_C_32F && COMPLEX_64 == CUDA_C_64F);

constexpr int NOT_INITIALIZED = 1, INVALID_VALUE = 7, NOT_SUPPORTED = 15;

extern "C" {

long products, tf32_products;
static void* blas_stream;

int cublasCreate_v2(void** handle) {
    *handle = &products;
    return has_context() ? 0 : NOT_INITIALIZED;
}

int cublasSetMathMode(void* handle, int mode) {
    return handle != &products ? NOT_INITIALIZED : mode != 16 ? NOT_SUPPORTED : 0;
}

int cublasSetStream_v2(void* handle, void* stream) {
    blas_stream = stream;
    return handle != &products ? NOT_INITIALIZED : 0;
}

int cublasGemmStridedBatchedEx(
    void* handle, int transpose_a, int transpose_b, int m, int n, int k, const void* alpha,
    const void* a, int a_type, int lda, long long a_stride, const void* b, int b_type, int ldb,
    long long b_stride, const void* beta, void* c, int c_type, int ldc, long long c_stride,
    int batch, int compute_type, int algorithm
) {
    typedef Complex<double> Wide;
    if (handle != &products || !has_context()) return NOT_INITIALIZED;
    int dtype = c_type == CUDA_R_16F ? FLOAT16 : c_type == CUDA_R_16BF ? BFLOAT16
              : c_type == CUDA_R_32F ? FLOAT32
              : c_type == CUDA_R_64F ? FLOAT64 : c_type == CUDA_C_32F ? COMPLEX64 : COMPLEX128;
    int64_t width = itemsize(dtype);
    bool doubles = dtype == FLOAT64 || dtype == COMPLEX128;
    bool unrounded = (a_type == CUDA_R_16F || a_type == CUDA_R_16BF) && c_type == CUDA_R_32F;
    int read = !unrounded ? dtype : a_type == CUDA_R_16F ? FLOAT16 : BFLOAT16;
    int64_t step = itemsize(read);
    if (a_type != b_type || (a_type != c_type && !unrounded)) return NOT_SUPPORTED;
    if (algorithm != -1) return NOT_SUPPORTED;
    bool in_tf32 = compute_type == 77 && (a_type == CUDA_R_32F || a_type == CUDA_C_32F);
    if (!in_tf32 && compute_type != (doubles ? 70 : 68)) return NOT_SUPPORTED;
    if (unsigned(transpose_a) > 1 || unsigned(transpose_b) > 1) return INVALID_VALUE;
    if (m < 1 || n < 1 || k < 1 || batch < 1 || a_stride < 0 || b_stride < 0) return INVALID_VALUE;
    if (lda < (transpose_a ? k : m) || ldb < (transpose_b ? n : k) || ldc < m) return INVALID_VALUE;
    if ((uint64_t(a) | uint64_t(b)) % step || uint64_t(c) % width) return INVALID_VALUE;
    char *left = (char*)untag(uint64_t(a)), *right = (char*)untag(uint64_t(b));
    char* out = (char*)untag(uint64_t(c));
    if (!left || !right || !out) return INVALID_VALUE;
    int scale_dtype = is_narrow(dtype) ? FLOAT32 : dtype;
    Wide of_new = load_any<Wide>((const char*)alpha, scale_dtype);
    Wide of_old = load_any<Wide>((const char*)beta, scale_dtype);
    products++, tf32_products += in_tf32;
    if (is_dry) return 0;
    return submit(blas_stream, [=] {
        for (int64_t matrix = 0; matrix < batch; matrix++) {
            for (int64_t at = 0; at < int64_t(m) * n; at++) {
                int64_t i = at % m, j = at / m;
                Wide total(0);
                for (int64_t p = 0; p < k; p++) {
                    int64_t in_a = matrix * a_stride + (transpose_a ? p + i * lda : i + p * lda);
                    int64_t in_b = matrix * b_stride + (transpose_b ? j + p * ldb : p + j * ldb);
                    total = total + load_any<Wide>(left + in_a * step, read) *
                                    load_any<Wide>(right + in_b * step, read);
                }
                char* place = out + (matrix * c_stride + i + j * ldc) * width;
                if (of_new != Wide(1)) total = total * of_new;
                if (of_old != Wide(0)) total = total + load_any<Wide>(place, dtype) * of_old;
                store_any(place, dtype, total);
            }
        }
        return 0;
    });
}

int cublasGemmEx(
    void* handle, int transpose_a, int transpose_b, int m, int n, int k, const void* alpha,
    const void* a, int a_type, int lda, const void* b, int b_type, int ldb, const void* beta,
    void* c, int c_type, int ldc, int compute_type, int algorithm
) {
    return cublasGemmStridedBatchedEx(
        handle, transpose_a, transpose_b, m, n, k, alpha, a, a_type, lda, 0, b, b_type, ldb, 0,
        beta, c, c_type, ldc, 0, 1, compute_type, algorithm
    );
}
}

CYGRAD_BLAS_FUNCTIONS(SAME_ABI)
