"""The CPU back end: a thin Cython layer over C++ that touches no Python object."""
