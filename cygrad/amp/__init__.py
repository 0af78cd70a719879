"""Mixed precision: `autocast`, and a `GradScaler` for float16."""

from cygrad.amp._autocast import autocast, custom_bwd, custom_fwd, is_autocast_available
from cygrad.amp._scaler import GradScaler

__all__ = ["GradScaler", "autocast", "custom_bwd", "custom_fwd", "is_autocast_available"]
