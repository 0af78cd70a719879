// The one loop over tiles: for `compile`'s queue, the optimisers and the sums of gradients.
#pragma once

#include "chain.h"

namespace cygrad::cpu {

// Throws std::bad_alloc.
void run_chain(const Chain& chain);

}  // namespace cygrad::cpu
