cdef object note_hooks(object hooks)
cdef object latest_hooks()
