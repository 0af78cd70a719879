"""Time and memory by operator, forward and backward, as a table or a Chrome trace."""

from cygrad.profiler._annotation import record_function
from cygrad.profiler._profile import (
    ProfilerActivity,
    profile,
    supported_activities,
    tensorboard_trace_handler,
)
from cygrad.profiler._schedule import ProfilerAction, schedule

__all__ = [
    "ProfilerAction",
    "ProfilerActivity",
    "profile",
    "record_function",
    "schedule",
    "supported_activities",
    "tensorboard_trace_handler",
]
