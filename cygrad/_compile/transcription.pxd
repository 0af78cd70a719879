from cygrad._compile.recipes cimport Recipe
from cygrad._compile.rehearsal cimport Rehearsal


cdef Recipe transcribe(Rehearsal rehearsal, object result)
