// Everything that a generated pointwise formula may call, on the CPU and under NVRTC.
// Include this header and none of its parts.
#pragma once

#include "complex_math.h"
#include "half.h"
#include "integer_math.h"
#include "real_math.h"
#include "special_math.h"
