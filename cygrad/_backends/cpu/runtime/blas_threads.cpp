#include "runtime/blas_threads.h"

#include <dlfcn.h>
#include <stdio.h>

namespace cygrad::cpu {
namespace {

constexpr int USES_PTHREADS = 1;
constexpr const char* SPELLINGS[] = {
    "scipy_openblas_%s64_", "scipy_openblas_%s", "openblas_%s64_", "openblas_%s",
};

int (*get_threads)();
void (*set_threads)(int);
int holds, users_threads;

}  // namespace

void find_blas_threads(const char* path) {
    void* module = dlopen(path, RTLD_LAZY | RTLD_NOLOAD);
    if (!module) return;
    for (const char* spelling : SPELLINGS) {
        auto find = [&](const char* function) {
            char name[64];
            snprintf(name, sizeof name, spelling, function);
            return dlsym(module, name);
        };
        auto threading = reinterpret_cast<int (*)()>(find("get_parallel"));
        if (!threading || threading() != USES_PTHREADS) continue;
        get_threads = reinterpret_cast<int (*)()>(find("get_num_threads"));
        set_threads = reinterpret_cast<void (*)(int)>(find("set_num_threads"));
        return;
    }
}

bool can_hold_blas_threads() { return get_threads && set_threads; }

void hold_blas_threads() {
    if (!can_hold_blas_threads() || holds++ > 0) return;
    users_threads = get_threads();
    if (users_threads > 1) set_threads(1);
}

void resume_blas_threads() {
    if (holds == 0 || --holds > 0) return;
    // Anything but 1 was set by the user meanwhile, and stays.
    if (users_threads > 1 && get_threads() == 1) set_threads(users_threads);
}

void drop_blas_holds() {
    while (holds > 0) resume_blas_threads();
}

}  // namespace cygrad::cpu
