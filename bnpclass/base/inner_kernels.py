"""Compiling for kernels that allocate nothing, and so need not count references to arrays.

Counting takes longer than the work where a kernel is passed tuples of many arrays. Such a kernel
must not return an array, even inside a tuple, to one that does count.
"""

import numba

from bnpclass.base.compiling import compiled

array_kernel = compiled(nogil=True, error_model="numpy", _nrt=False)
# Only other kernels may call this kind. Wrappers for Python would double the time to compile.
inner_kernel = numba.njit(
    error_model="numpy", fastmath=False, _nrt=False, no_cpython_wrapper=True, no_cfunc_wrapper=True
)
