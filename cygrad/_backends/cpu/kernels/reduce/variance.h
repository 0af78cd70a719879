// Means and variances, right wherever the result fits.
#pragma once

#include "abi.h"

namespace cygrad::cpu::reducing {

// Takes each mean of floats that is not finite again, in a unit in which no sum overflows. The
// arguments are those of `reduce`.
void mend_means(const Array& out, const Array& source, double count);

}  // namespace cygrad::cpu::reducing
