"""The switches that change what operators record, most of them local to a thread."""

import threading

from cygrad._core.dispatch.latest_hooks cimport note_hooks


cdef extern from *:
    """
    alignas(8) static thread_local char cygrad_thread_state[32];
    """
    char* state_bytes "cygrad_thread_state"


assert sizeof(ThreadState) <= 32


class Callbacks(threading.local):
    saved_hooks = None
    before_write = None
    levels = ()  # The open levels of `vmap`, from the outermost.
    allows_threads = True
    enforces_grad_layout = True


callbacks = Callbacks()


cdef ThreadState* thread_state() noexcept:
    return <ThreadState*>state_bytes


cdef bint switch(unsigned mode, bint on) noexcept:
    cdef ThreadState* state = thread_state()
    cdef bint before = state.modes & mode != 0
    state.modes = state.modes | mode if on else state.modes & ~mode
    return before


def is_grad_enabled():
    """Whether operators on this thread record history."""
    return not thread_state().modes & NO_GRAD


def is_inference_mode_enabled():
    """Whether this thread is inside `inference_mode`."""
    return thread_state().modes & INFERENCE != 0


def is_recording():
    """Whether an operator that is called now may get a node."""
    return not thread_state().modes & UNRECORDED


def is_plain():
    """Whether this is a kernel, or a formula that will not be differentiated."""
    return thread_state().modes & UNTRACKED != 0


def swap_grad_mode(bint enabled):
    """Set the grad mode, and return the one before."""
    return not switch(NO_GRAD, not enabled)


def swap_inference_mode(bint enabled):
    """Set the inference mode, and return the one before."""
    global inference_was_used
    inference_was_used = True
    return switch(INFERENCE, enabled)


def swap_saved_hooks(hooks):
    """Set the (pack, unpack) pair for saved tensors, or None, and return the one before."""
    before, callbacks.saved_hooks = callbacks.saved_hooks, hooks
    callbacks.hooks_note = note_hooks(hooks)
    switch(PACKS_SAVED, hooks is not None)
    return before


def swap_write_watcher(watcher):
    """Set what is called with a tensor before each write to it, and return the one before."""
    before, callbacks.before_write = callbacks.before_write, watcher
    switch(WATCHES_WRITES, watcher is not None)
    return before


def is_multithreading_enabled():
    """Whether this thread allows `backward` to use others. It never takes up the offer."""
    return callbacks.allows_threads


def swap_multithreading(bint enabled):
    """Set whether `backward` may use other threads, and return the setting before."""
    before, callbacks.allows_threads = callbacks.allows_threads, enabled
    return before


def swap_grad_layout_policy(bint enforced):
    """Set whether a `.grad` must have its leaf's layout, and return the setting before."""
    before, callbacks.enforces_grad_layout = callbacks.enforces_grad_layout, enforced
    return before


def batch_levels():
    """The open levels of `vmap` on this thread, from the outermost."""
    return callbacks.levels


def set_batch_levels(tuple levels not None):
    global batching_was_used
    batching_was_used = True
    callbacks.levels = levels


def note_new_settings():
    """Keep `compile` from repeating what operators did under the old ones."""
    global epoch
    epoch += 1


def is_anomaly_enabled():
    """Whether nodes keep the traceback of the forward call that made them."""
    return anomaly_modes & DETECT_ANOMALY != 0


def is_anomaly_check_nan_enabled():
    """Whether anomaly mode also stops at the first NaN gradient."""
    return anomaly_modes & CHECK_NAN != 0


def set_anomaly_enabled(bint enabled, bint check_nan=True):
    """Switch anomaly mode for all threads."""
    global anomaly_modes
    anomaly_modes = (DETECT_ANOMALY if enabled else 0) | (CHECK_NAN if check_nan else 0)


anomaly_modes = CHECK_NAN
