// Finds the kernel for a launch among those that have registered themselves.
#pragma once

#include <algorithm>

#include "kernels/basics.h"
#include "runtime/kernel.h"

namespace cygrad::cpu {

inline const Registration* registration_named(const char* name) {
    const Registration* each = registrations;
    while (each && strcmp(each->name, name) != 0) each = each->next;
    return each;
}

inline const char* signature_of(const Registration* found) { return found->signature.c_str(); }

inline bool plan_routine(const Registration* kernel, const Launch* launch, Routine* routine) {
    int64_t largest = 0;
    bool first_input = true;
    for (int i = 0; i < launch->count; i++) {
        const Array* array = launch->operands[i];
        if (!array) continue;
        if (array->numel == 0 && !kernel->with_empty) return false;
        if (first_input && launch->primitive->reads >> i & 1) {
            if (!(kernel->dtype_set >> array->dtype & 1)) return false;
            first_input = false;
        }
        largest = std::max(largest, array->numel);
    }
    if (kernel->with_products && !has_blas()) return false;
    *routine = {kernel->run, std::min(largest, BRIEF + 1) * kernel->element_cost,
                kernel->with_products};
    return !kernel->adjust || kernel->adjust(*launch, *routine);
}

}  // namespace cygrad::cpu
