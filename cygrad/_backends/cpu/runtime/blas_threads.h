// Keeps BLAS's own threads asleep while ours share the work. Once woken, they spin for long enough
// to take the cores from every operator that follows.
#pragma once

#include <stdint.h>

namespace cygrad::cpu {

// Products come from the first, and factorisations from the second. They may be one library.
enum Blas { NUMPY_BLAS, SCIPY_BLAS, BLAS_COUNT };

// The addresses come from `libraries.thread_controls`, which explains them. It needs the GIL, and
// only the first call for a library counts.
void adopt_thread_controls(Blas blas, uintptr_t get, uintptr_t set, bool per_thread);

// A BLAS without controls is left to thread large products by itself.
bool can_hold_blas_threads(Blas blas = NUMPY_BLAS);

// Between these, a BLAS with one limit for the process runs on its caller's thread. The last to
// resume restores the user's setting. The GIL is their lock.
void hold_blas_threads();
void resume_blas_threads();

// For a forked child, which lacks the threads that would have resumed.
void drop_blas_holds();

// The same for a BLAS with a limit for each thread. It goes around the calls, on their thread.
class SerialBlas {
public:
    explicit SerialBlas(Blas blas, bool wanted = true);
    SerialBlas(const SerialBlas&) = delete;
    ~SerialBlas();

private:
    int (*set_)(int64_t) = nullptr;
    int before_;
};

}  // namespace cygrad::cpu
