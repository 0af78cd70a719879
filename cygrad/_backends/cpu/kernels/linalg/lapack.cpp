#include "kernels/linalg/lapack.h"

#include "runtime/kernel.h"

namespace cygrad::cpu::lapack {

const char* routine_name(int index) {
    static const char* const NAMES[ROUTINE_COUNT] = {
        "spotrf", "dpotrf", "cpotrf", "zpotrf", "sgetrf", "dgetrf", "cgetrf", "zgetrf",
        "sgeqrf", "dgeqrf", "cgeqrf", "zgeqrf", "sorgqr", "dorgqr", "cungqr", "zungqr",
        "ssyevd", "dsyevd", "cheevd", "zheevd", "sgesdd", "dgesdd", "cgesdd", "zgesdd",
        "strsv",  "dtrsv",  "ctrsv",  "ztrsv",  "strsm",  "dtrsm",  "ctrsm",  "ztrsm",
    };
    return NAMES[index];
}

bool measure_integers(void* ilaver) {
    alignas(16) unsigned char version[3][16];
    memset(version, 0xFF, sizeof version);
    passing::call(ilaver, +version[0], +version[1], +version[2]);
    size_t written = 0;
    for (unsigned char byte : version[0]) written += byte != 0xFF;
    has_wide_integers = written == 8;
    return written == 4 || written == 8;
}

int64_t counted(double size) {
    if (fits(size)) return int64_t(size);
    fail(RUNTIME_FAILURE,
         "the matrix is too large for SciPy's LAPACK: it would have to count to %.0f in integers "
         "of %d bits",
         size, has_wide_integers ? 64 : 32);
}

}  // namespace cygrad::cpu::lapack
