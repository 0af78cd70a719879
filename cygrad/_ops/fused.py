"""Which calls the layers' own host kernels take. So far all are composed from operators."""

from cygrad._core.modes import is_grad_enabled


def takes(*tensors):
    return False


takes_classes = is_plain = takes
is_recording = is_grad_enabled
