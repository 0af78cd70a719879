#include "runtime/blas_threads.h"

#include <atomic>

namespace cygrad::cpu {
namespace {

struct Controls {
    std::atomic<bool> known{false};  // Kernels on other threads may look while it is filled in.
    int (*get)();
    int (*set)(int64_t);  // BLIS takes 64 bits, and the others read the lower half.
    bool per_thread;
    int users_threads = 1;

    void hold() {
        if (!known || per_thread) return;
        users_threads = get();
        if (users_threads > 1) set(1);
    }

    void resume() {
        // Anything but 1 was set by the user meanwhile, and stays.
        if (users_threads > 1 && get() == 1) set(users_threads);
    }
};

Controls controls[BLAS_COUNT];
int holds;

}  // namespace

void adopt_thread_controls(Blas blas, uintptr_t get, uintptr_t set, bool per_thread) {
    Controls& own = controls[blas];
    if (own.known) return;
    own.get = reinterpret_cast<int (*)()>(get);
    own.set = reinterpret_cast<int (*)(int64_t)>(set);
    own.per_thread = per_thread;
    own.known = true;
    if (holds > 0) own.hold();
}

bool can_hold_blas_threads(Blas blas) { return controls[blas].known; }

void hold_blas_threads() {
    if (holds++ > 0) return;
    for (Controls& each : controls) each.hold();
}

void resume_blas_threads() {
    if (holds == 0 || --holds > 0) return;
    for (Controls& each : controls) each.resume();
}

void drop_blas_holds() {
    while (holds > 0) resume_blas_threads();
}

SerialBlas::SerialBlas(Blas blas, bool wanted) {
    const Controls& own = controls[blas];
    if (!wanted || !own.known || !own.per_thread) return;
    set_ = own.set;
    if (own.get) {
        before_ = own.get();
        set_(1);
    } else {
        before_ = set_(1);
    }
}

SerialBlas::~SerialBlas() {
    if (set_) set_(before_);
}

}  // namespace cygrad::cpu
