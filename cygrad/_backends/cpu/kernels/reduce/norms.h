// Vector norms of any order, right wherever the result fits.
#pragma once

#include "kernels/reduce/groups.h"

namespace cygrad::cpu::reducing {

// T is the type that the block computes in.
template <class T>
void find_norms(const Block& block, double order, double* norms);

// Assigns the gradient of the elements. It spoils both arrays.
template <class T>
void assign_norm_gradient(const Block& block, double order, T* grads, T* norms);

}  // namespace cygrad::cpu::reducing
