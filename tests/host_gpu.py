"""A stand-in for a GPU that runs the GPU's own code.

numba-cuda compiles each kernel as it would for a GPU, and NVIDIA's compiler turns that into PTX. The LLVM code that
the PTX came from is then run on this processor, one thread after another.
"""

import ctypes
import functools
import re
from types import SimpleNamespace

import llvmlite.binding as llvm
import numpy as np
from numba import cuda
from numba.cuda import dispatcher
from numba.cuda.cudadrv import devices

CAPABILITY = (9, 0)
PTX = []  # Of every kernel so far.
_HELPERS = """
@thread = global i32 0
define i32 @sreg.tid.x() { %1 = load i32, ptr @thread
ret i32 %1 }
define i32 @sreg.ntid.x() { ret i32 1 }
define i32 @sreg.ctaid.x() { ret i32 0 }
define i32 @own_isnand(double %x) { %1 = fcmp uno double %x, %x
%2 = zext i1 %1 to i32
ret i32 %2 }
"""
_specialize = dispatcher.CUDADispatcher.specialize
_RENAMED = {"isnand": "own_isnand", "isinfd": "isinf", "isfinited": "finite"}


class DeviceArray:
    def __init__(self, array):
        self.array = array
        self.__cuda_array_interface__ = array.__array_interface__

    def __getattr__(self, name):
        return getattr(self.array, name)

    def copy_to_host(self, ary=None, stream=None):
        ary = np.empty_like(self.array) if ary is None else ary
        ary[...] = self.array
        return ary


def _on_host(value):
    if isinstance(value, tuple):
        return getattr(value, "_make", tuple)(map(_on_host, value))
    assert not isinstance(value, np.ndarray), "an array has not been sent to the device"
    return value.array if isinstance(value, DeviceArray) else value


def _flattened(value):
    """As numba-cuda passes it."""
    if isinstance(value, tuple):
        return [word for item in value for word in _flattened(item)]
    if isinstance(value, np.ndarray):
        words = 0, 0, value.size, value.itemsize, value.ctypes.data, *value.shape, *value.strides
        return [ctypes.c_int64(word) for word in words]
    return [ctypes.c_double(value) if isinstance(value, float) else ctypes.c_uint64(int(value))]


@functools.cache
def _compiled(specialised):
    (kernel,) = specialised.overloads.values()
    PTX.append(kernel.library.get_asm_str(cc=CAPABILITY))
    module = llvm.parse_assembly(_HELPERS)
    for text in kernel.library.llvm_strs:
        text = re.sub(r"^(target |!nvvm).*", "", text, flags=re.MULTILINE).replace("llvm.nvvm.read.ptx.", "")
        text = re.sub(r"__nv_(\w+)", lambda found: _RENAMED.get(found[1], found[1]), text)
        assert "NRT_" not in text
        module.link_in(llvm.parse_assembly(text))
    machine = llvm.Target.from_default_triple().create_target_machine(opt=0)
    engine = llvm.create_mcjit_compiler(module, machine)
    engine.finalize_object()
    function = ctypes.CFUNCTYPE(None)(engine.get_function_address(kernel.entry_name))
    return engine, function, ctypes.c_int.from_address(engine.get_global_value_address("thread"))


class _Specialised:
    def __init__(self, kernel, *arguments):
        _, self.function, self.thread = _compiled(_specialize(kernel, *_on_host(arguments)))

    def __getitem__(self, shape):
        def launch(*arguments):
            words = _flattened(_on_host(arguments))
            for self.thread.value in range(shape[0] * shape[1]):
                self.function(*words)

        return launch


def install(monkeypatch, free=1 << 36):
    def garbage(shape, dtype=np.float64, stream=None):
        return DeviceArray(np.full(shape, 77, dtype))

    memory, device = SimpleNamespace(free=free), SimpleNamespace(id=0, compute_capability=CAPABILITY)
    replaced = {
        "is_available": lambda: True,
        "current_context": lambda: SimpleNamespace(get_memory_info=lambda: memory),
        "gpus": SimpleNamespace(current=device),
        "select_device": lambda number: None,
        "stream": lambda: SimpleNamespace(synchronize=lambda: None),
        "to_device": lambda array, stream: DeviceArray(array.copy()),
        "device_array": garbage,
    }
    for name, value in replaced.items():
        monkeypatch.setattr(cuda, name, value)
    monkeypatch.setattr(dispatcher, "get_current_device", lambda: device)
    monkeypatch.setattr(dispatcher.CUDADispatcher, "specialize", lambda *arguments: _Specialised(*arguments))
    monkeypatch.setattr(dispatcher._Kernel, "bind", lambda kernel: None)
    monkeypatch.setattr(devices, "get_context", lambda: SimpleNamespace(device=device))
