"""Compile entry points once, and keep the machine code on disk.

Numba's own cache misses edits to a callee's file, raises on a damaged entry and runs whatever it finds. So
it only ever sees a private scratch folder. Between runs each entry is one zip archive, named for everything
that shaped the code, checksummed, replaced atomically, and read only if no other user but root could have
written it.
"""

import contextlib
import functools
import hashlib
import itertools
import os
import re
import sys
import tempfile
import zipfile
from collections.abc import Callable
from pathlib import Path
from types import FunctionType
from typing import Any, get_type_hints

import llvmlite
import llvmlite.binding
import numba
import numpy as np
import platformdirs
from numba.core.compiler_lock import global_compiler_lock
from numpy.typing import NDArray

from .._kernels.core.jit import OPTIONS
from .._kernels.core.pointers import HANDLE_SIZE, IDENTITY, SIGNATURE, bind, call_once, resolve
from .._kernels.simd.lanes import cpu_features
from .bind.layout import check_data_model
from .guards import compile_aside

_identities = itertools.count(1)


def cache_folder() -> Path:
    """Where compiled code is kept. It can be deleted at any time."""
    root = os.environ.get("FASTOPT_CACHE_DIR") or platformdirs.user_cache_dir("fastopt", appauthor=False)
    return Path(root) / _build_digest()


def share_cache() -> None:
    """Let everyone read what is there now."""
    for path in (cache_folder().parent, cache_folder(), *cache_folder().glob("*.zip")):
        path.chmod(path.stat().st_mode | (0o055 if path.is_dir() else 0o044))


@functools.cache
def load(entry: Callable[..., Any]) -> Any:
    """An entry point, compiled for the types in its annotations."""
    hints = get_type_hints(entry, include_extras=True)
    del hints["return"]
    return _compile(entry, tuple(hint.__metadata__[0] for hint in hints.values()))


class CompiledFunction:
    """A function of the common signature. Kernels call it through ``handle`` while this object lives."""

    def __init__(self, dispatcher: Any) -> None:
        self.dispatcher = dispatcher
        self.handle: NDArray[np.float64] = np.zeros(HANDLE_SIZE)
        load(resolve)(dispatcher, self.handle)
        self.handle[IDENTITY] = next(_identities)

    def __reduce__(self) -> Any:
        raise TypeError("the address of a compiled function means nothing in another process")

    def __call__(self, x: NDArray[np.float64], n: int, context: NDArray[np.float64], out: NDArray[np.float64]) -> float:
        return load(call_once)(self.handle, x, n, context, out)

    def bind(self, context: NDArray[np.float64], slot: NDArray[np.float64]) -> None:
        """Write the bound function at the start of ``slot``. The caller keeps ``context`` alive."""
        load(bind)(self.handle, context, slot)


@functools.cache
def load_pointer(function: Callable[..., Any]) -> CompiledFunction:
    """One of fastopt's own functions of the common signature, compiled and resolved."""
    return CompiledFunction(_compile(function, SIGNATURE))


def rebind(template: Callable[..., Any], name: str, **names: Any) -> Callable[..., Any]:
    """A copy of ``template`` that sees ``names`` among its globals.

    Numba derives both its symbols and its cache files from ``name``, so different code needs another name.
    """
    function = FunctionType(template.__code__, {**template.__globals__, **names}, name)
    function.__qualname__, function.__annotations__ = name, template.__annotations__
    return function


def _compile(function: Callable[..., Any], signature: Any) -> Any:
    return compile_aside(functools.partial(_load_or_compile, function, signature))


def _load_or_compile(function: Callable[..., Any], signature: Any) -> Any:
    archive = cache_folder() / f"{function.__module__}.{function.__qualname__}.zip"
    with global_compiler_lock, tempfile.TemporaryDirectory() as scratch:
        check_data_model()
        users_setting, numba.config.CACHE_DIR = numba.config.CACHE_DIR, scratch
        try:
            wrappers = {"no_cfunc_wrapper": signature is not SIGNATURE, "no_cpython_wrapper": signature is SIGNATURE}
            dispatcher = numba.njit(**{**OPTIONS, **wrappers}, cache=True, nogil=True)(function)
        finally:
            numba.config.CACHE_DIR = users_setting
        unpacked = Path(dispatcher.stats.cache_path)
        for name, content in _read(archive).items():
            (unpacked / name).write_bytes(content)
        dispatcher.compile(signature)
        dispatcher.disable_compile()
        if dispatcher.stats.cache_misses:
            with contextlib.suppress(OSError):  # A read-only or full disk costs time, nothing else.
                _write(archive, unpacked)
    return dispatcher


def _read(archive: Path) -> dict[str, bytes]:
    """The files in a sound archive, or none."""
    try:
        if not (_is_private(archive.parent) and _is_private(archive)):
            return {}
        with zipfile.ZipFile(archive) as packed:
            if packed.comment != _label(archive):
                return {}
            return {Path(name).name: packed.read(name) for name in packed.namelist()}
    except Exception:  # Damage surfaces as half a dozen kinds of error, and all mean "compile again".
        return {}


def _write(archive: Path, unpacked: Path) -> None:
    archive.parent.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    archive.parent.mkdir(mode=0o700, exist_ok=True)
    if not _is_private(archive.parent):
        # Somebody else may have planted entries, so none survives. This fails unless the folder is ours.
        archive.parent.chmod(0o700)
        for entry in archive.parent.glob("*.zip"):
            entry.unlink()
    descriptor, partial = tempfile.mkstemp(dir=archive.parent)
    try:
        with open(descriptor, "wb") as file, zipfile.ZipFile(file, "w") as packed:
            packed.comment = _label(archive)
            for path in unpacked.iterdir():
                packed.write(path, path.name)
        os.replace(partial, archive)
    finally:
        Path(partial).unlink(missing_ok=True)


def _label(archive: Path) -> bytes:
    """Ties an archive to its place, so that one copied from another build is refused."""
    return f"{archive.parent.name}/{archive.name}".encode()


def _is_private(path: Path) -> bool:
    if os.name != "posix":  # Windows keeps a user's profile private with access lists.
        return True
    info = path.stat()
    return info.st_uid in (os.geteuid(), 0) and not info.st_mode & 0o022


@functools.cache
def _build_digest() -> str:
    """A name for everything that decides the machine code: our source, the compiler and the processor."""
    settings = sorted((k, v) for k, v in os.environ.items() if re.match("NUMBA_(?!.*(CACHE|CUDA|NUM_THREADS))", k))
    processor = numba.config.CPU_NAME or llvmlite.binding.get_host_cpu_name(), cpu_features()
    tools = sys.version, numba.__version__, llvmlite.__version__, np.__version__
    digest = hashlib.sha256(repr((settings, processor, tools)).encode())
    package = Path(__file__).parent.parent
    for source in sorted([*package.glob("_kernels/**/*.py"), *package.glob("_compile/**/*.py")]):
        digest.update(source.read_bytes())
    return digest.hexdigest()[:20]
