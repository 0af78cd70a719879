"""How the back end meets BLAS and LAPACK."""

import ctypes

import pytest
import threadpoolctl

from cygrad._backends.cpu import libraries


@pytest.mark.parametrize("module", ["numpy._core._multiarray_umath", "scipy.linalg.cython_lapack"])
def test_the_controls_are_those_of_one_blas(module):
    controls = libraries.thread_controls(module)
    if controls is None:
        assert not threadpoolctl.ThreadpoolController().select(threading_layer="pthreads").info()
        pytest.skip("this BLAS has no controls")
    with threadpoolctl.threadpool_limits(2, "blas"):
        ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_int64)(controls.set)(1)
        found = threadpoolctl.ThreadpoolController().select(user_api="blas").info()
        ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_int64)(controls.set)(2)
    assert [each["num_threads"] for each in found].count(1) == 1


def test_a_lapack_with_integers_of_another_width_is_refused(run_python):
    done = run_python("""
        import ctypes
        from cygrad._backends.cpu import libraries

        @ctypes.CFUNCTYPE(None, *[ctypes.POINTER(ctypes.c_int16)] * 3)
        def ilaver(major, minor, patch):
            major[0], minor[0], patch[0] = 3, 12, 0

        wrap = ctypes.PYFUNCTYPE(ctypes.py_object, *[ctypes.c_void_p] * 3)
        capsule = wrap(("PyCapsule_New", ctypes.pythonapi))(ilaver, None, None)
        capsules = {**libraries.lapack_capsules(), "ilaver": capsule}
        libraries.lapack_capsules = lambda: capsules
        cygrad.linalg.qr(cygrad.eye(20))
    """)
    assert "neither 32 nor 64 bits" in done.stderr


def test_the_gradient_of_a_shared_factor_is_not_made_for_each_product(run_python):
    done = run_python("""
        import resource

        def peak_after(count):
            weight = cygrad.ones(1, 300, 300, requires_grad=True)
            (weight @ cygrad.ones(count, 300, 1)).sum().backward()
            assert (weight.grad == count).all()
            return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024

        before = peak_after(2)
        assert peak_after(2000) - before < 50  # A gradient for each would take 720 MB.
    """)
    assert done.returncode == 0, done.stderr
