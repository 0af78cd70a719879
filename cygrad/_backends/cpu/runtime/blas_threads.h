// Keeps OpenBLAS's own threads asleep while ours share a product. Once woken, they spin for long
// enough to take the cores from every operator that follows. The GIL is the lock here.
#pragma once

namespace cygrad::cpu {

// Looks for OpenBLAS among the libraries of the loaded module at `path`.
void find_blas_threads(const char* path);

// Whether it was found. Any other BLAS is left to thread large products by itself.
bool can_hold_blas_threads();

// Between these, BLAS runs on its caller's thread. The last to resume restores the user's setting.
void hold_blas_threads();
void resume_blas_threads();

// For a forked child, which lacks the threads that would have resumed.
void drop_blas_holds();

}  // namespace cygrad::cpu
