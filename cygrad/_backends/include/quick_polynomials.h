// The polynomials that only quick_math.h uses. They interpolate at Chebyshev's points.
#pragma once

#include "polynomials.h"

namespace cygrad::math::polynomials {

// lgamma(2 + t) / t, for |t| <= 1/2.
CYGRAD_INLINE double lgamma_near_two(double x) {
    return evaluate(x, 0.42278433509846713, 0.3224670334241132, -0.06735230105319563,
                    0.02058080842778338, -0.007385551028935545, 0.002890510330865901,
                    -0.0011927539009983087, 0.0005096695196526673, -0.00022315497746292723,
                    9.945761692157133e-05, -4.4923727564247656e-05, 2.050601970174762e-05,
                    -9.45628851510172e-06, 4.3828545383846665e-06, -1.9743106888421067e-06,
                    9.242852225162277e-07, -5.811277768921246e-07, 2.7475390051909663e-07);
}

// erfinv(y) / y with w = -log(1 - y^2): in w - 2 up to w = 4, and in sqrt(w) - 3 from 4 to 16.
CYGRAD_INLINE float erfinv_near(float x) {
    return evaluate(x, 1.3772153f, 0.24976817f, -0.0019681398f, -0.001692465f, 0.00021592571f,
                    7.872193e-06f, -4.8639317e-06f, 2.1559556e-07f, 6.581609e-08f);
}

CYGRAD_INLINE float erfinv_by_root(float x) {
    return evaluate(x, 2.8329768f, 1.0016752f, 0.00944604f, -0.0076438347f, 0.0056790593f,
                    -0.0035584092f, 0.001510561f, -0.0001509371f, -0.0003373818f, 0.00021095593f,
                    6.3791676e-06f, -3.0709773e-05f);
}

}  // namespace cygrad::math::polynomials
