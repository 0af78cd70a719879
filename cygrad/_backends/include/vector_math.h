// The CPU's elementary functions.
#pragma once

#include "math_base.h"

namespace cygrad::math {
namespace vectorised = platform;
}
