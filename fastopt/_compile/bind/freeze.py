"""Compile a plain Python function as it stands now.

Numba freezes globals and closure values when it compiles. So compiled functions are remembered under a
fingerprint of everything that they read, and a change to any of it gives a fresh compilation.
"""

import dis
import functools
import hashlib
import threading
from collections import OrderedDict
from collections.abc import Callable, Hashable, Iterator
from types import CellType, CodeType, FunctionType, ModuleType
from typing import Any

import numba
import numpy as np
from numba.extending import is_jitted

from ..guards import held_across_fork

_REMEMBERED = 256
_LIBRARIES = {"numpy", "numba", "scipy", "math", "cmath", "random"}  # Numba has its own versions of their functions.
_CONSTANTS, _PURE_BUILTINS = (int, float, np.ufunc), {"abs", "sum", "len", "range", "zip", "enumerate", "pow"}
_REACHING = "IMPORT_NAME", "STORE_GLOBAL"

_lock = held_across_fork(threading.Lock())
_dispatchers: OrderedDict[Hashable, Any] = OrderedDict()


def jit_as_it_stands(function: Callable[..., Any]) -> Any:
    """A Numba dispatcher for ``function`` and for the plain functions that it calls."""
    if not isinstance(function, FunctionType):
        raise TypeError(f"Numba compiles plain functions, not {type(function).__name__} objects")
    if _is_library(function.__module__):
        raise TypeError(f"{function.__name__} belongs to {function.__module__}, which is not written for Numba")
    return _freeze(function, ())[1]


def _freeze(value: Any, callers: tuple[FunctionType, ...], attributes: frozenset[str] = frozenset()) -> tuple[Any, Any]:
    """A fingerprint of ``value``, and what compiled code should see in its place."""
    if isinstance(value, FunctionType) and not _is_library(value.__module__):
        return _freeze_function(value, callers)
    if isinstance(value, ModuleType) and not _is_library(value.__name__):
        stand_in = ModuleType(f"{value.__name__} as it stood")  # Under its own name, it would pickle as the original.
        used = sorted(attributes & vars(value).keys())
        frozen = {name: _freeze(vars(value)[name], callers, attributes - {name}) for name in used}
        vars(stand_in).update({name: item for name, (_, item) in frozen.items()})
        return (value, *((name, key) for name, (key, _) in frozen.items())), stand_in
    if isinstance(value, np.ndarray):
        private = value.copy(order="A")  # Numba refers to a large array instead of copying it.
        return (type(value), value.dtype, value.shape, hashlib.sha256(private.tobytes()).digest()), private
    if isinstance(value, tuple):
        frozen_items = [_freeze(item, callers, attributes) for item in value]
        items = [item for _, item in frozen_items]
        return (type(value), *(key for key, _ in frozen_items)), getattr(value, "_make", tuple)(items)
    if isinstance(value, int | float | complex | np.generic):
        return (type(value), np.asarray(value).tobytes() if isinstance(value, np.generic) else repr(value)), value
    if isinstance(value, Hashable):
        return value, value
    raise TypeError(f"it reads a {type(value).__name__} from outside, which Numba cannot freeze")


def _freeze_function(function: FunctionType, callers: tuple[FunctionType, ...]) -> tuple[Any, Any]:
    if function in callers:
        raise TypeError(f"{function.__name__} is recursive")
    names, attributes = names_read(function)
    if _survey(function.__code__)[2]:
        raise TypeError("it imports, or assigns to a variable outside itself")
    outside = (
        tuple(function.__globals__[name] for name in names),
        tuple(cell.cell_contents for cell in function.__closure__ or ()),
        function.__defaults__ or (),
    )
    fingerprint, (values, cells, defaults) = _freeze(outside, (*callers, function), attributes)
    key = (function.__code__, fingerprint)
    with _lock:
        if key not in _dispatchers:
            namespace = {"__name__": __name__, **dict(zip(names, values, strict=True))}
            copy = FunctionType(function.__code__, namespace, function.__name__, defaults, tuple(map(CellType, cells)))
            # Python would raise IndexError, and NumPy's division gives infinity.
            _dispatchers[key] = numba.njit(copy, boundscheck=True, error_model="numpy")
            if len(_dispatchers) > _REMEMBERED:
                _dispatchers.popitem(last=False)
        _dispatchers.move_to_end(key)
        return key, _dispatchers[key]


def names_read(function: FunctionType) -> tuple[list[str], frozenset[str]]:
    """The globals that a function reads, and the attributes."""
    names, attributes, _ = _survey(function.__code__)
    return [name for name in names if name in function.__globals__], attributes


def enters_python(value: Any, seen: set[int] | None = None, attributes: frozenset[str] = frozenset()) -> bool:
    """Whether a jitted function, or one that it calls, has an ``objmode`` block."""
    seen = set() if seen is None else seen
    if isinstance(value, ModuleType):
        reached = [vars(value)[name] for name in attributes & vars(value).keys()]
        return any(enters_python(item, seen) for item in reached)
    if value is numba.objmode or not is_jitted(value) or id(value) in seen:
        return value is numba.objmode
    seen.add(id(value))
    function = value.py_func
    names, attributes = names_read(function)
    outside = *(function.__globals__[name] for name in names), *(c.cell_contents for c in function.__closure__ or ())
    return any(enters_python(item, seen, attributes) for item in outside)


def plain_fingerprint(function: Any) -> Hashable:
    """Of a function that reads nothing from outside but numbers and libraries, and so cannot change unseen; or None."""
    if type(function) is not FunctionType or function.__kwdefaults__:
        return None
    names, _, assigns = _survey(function.__code__)
    cells, key = [cell.cell_contents for cell in function.__closure__ or ()], list[Any]([function.__code__])
    for value in (*map(function.__globals__.get, names), *cells, *(function.__defaults__ or ())):
        is_library = isinstance(value, ModuleType) and _is_library(value.__name__)
        if not (is_library or value is None or isinstance(value, _CONSTANTS)):
            return None
        key.append(value if is_library or isinstance(value, np.ufunc) else repr(value))
    builtins = {name for name in names if name not in function.__globals__}
    return None if assigns or not builtins <= _PURE_BUILTINS else tuple(key)


@functools.lru_cache(maxsize=1024)
def _survey(code: CodeType) -> tuple[list[str], frozenset[str], bool]:
    """The globals and the attributes that it reads, and whether it imports, or assigns outside itself."""
    instructions = list(_instructions(code))
    return (
        sorted({i.argval for i in instructions if i.opname == "LOAD_GLOBAL"}),
        frozenset(i.argval for i in instructions if i.opname in ("LOAD_ATTR", "LOAD_METHOD")),
        any(
            i.opname in _REACHING or (i.opname == "STORE_DEREF" and i.argval in code.co_freevars) for i in instructions
        ),
    )


def _instructions(code: CodeType) -> Iterator[dis.Instruction]:
    yield from dis.get_instructions(code)
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _instructions(constant)


def _is_library(module: str | None) -> bool:
    return (module or "").partition(".")[0] in _LIBRARIES
