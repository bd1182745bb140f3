"""Numba code only: arrays, pointers and scalars in, a status out.

Solvers allocate nothing and reach their objective through ``pointers.call``, so another target can compile
the same source. Functions without a decorator are entry points, compiled by ``_compile.cache.load`` for the
types in their annotations.
"""
