// Copying between arrays of any layout and dtype.
#pragma once

#include "runtime/tile.h"

namespace cygrad::cpu {

// Writes `source`, broadcast to the shape of `extent` (which is not empty), as adjacent elements
// of `dtype`. It is quickest on few elements, and uses no other thread.
void flatten(void* to, int dtype, const Array& source, const Array& extent);

}  // namespace cygrad::cpu
