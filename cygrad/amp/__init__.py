"""Mixed precision: a `GradScaler`, and an `autocast` that works only when it is switched off."""

from cygrad.amp._autocast import autocast, custom_bwd, custom_fwd, is_autocast_available
from cygrad.amp._scaler import GradScaler

__all__ = ["GradScaler", "autocast", "custom_bwd", "custom_fwd", "is_autocast_available"]
