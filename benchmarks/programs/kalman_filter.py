"""Fit the noises of a tracking model by a Kalman filter's likelihood over 100 positions."""

from collections.abc import Callable
from typing import Any

import numpy as np

KIND = "small"
DTYPE = "float64"

MOTION = np.eye(4) + 0.1 * np.eye(4, k=2)
SENSOR = np.eye(2, 4)
TRACK = np.random.default_rng(7).normal(0, 0.3, (100, 2)).cumsum(0)


def build(torch: Any) -> Callable[[], float]:
    motion, sensor, track = map(torch.tensor, (MOTION, SENSOR, TRACK))
    log_process = torch.full((4,), -2.0, dtype=torch.float64, requires_grad=True)
    log_sensor = torch.full((2,), -1.0, dtype=torch.float64, requires_grad=True)

    def step() -> float:
        process, noise = torch.diag(log_process.exp()), torch.diag(log_sensor.exp())
        mean, covariance = torch.zeros(4, dtype=torch.float64), torch.eye(4, dtype=torch.float64)
        loss: Any = 0
        for seen in track:
            mean = motion @ mean
            covariance = motion @ covariance @ motion.T + process
            surprise = seen - sensor @ mean
            spread = sensor @ covariance @ sensor.T + noise
            gain = torch.linalg.solve(spread, sensor @ covariance).T
            mean = mean + gain @ surprise
            covariance = covariance - gain @ spread @ gain.T
            loss = loss + surprise @ torch.linalg.solve(spread, surprise) + torch.logdet(spread)
        loss = loss / len(track)
        loss.backward()
        with torch.no_grad():
            for p in (log_process, log_sensor):
                p -= 0.05 * p.grad
                p.grad = None
        return float(loss.item())

    return step
