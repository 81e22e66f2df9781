"""Check a launch's arguments against the kernel's parameters, which CuPy never does."""

import ctypes

import numpy as np

from .errors import KernelError


class Parameter(ctypes.Structure):
    """Mirrors `Parameter` in native/runtime.h."""

    _fields_ = (("is_pointer", ctypes.c_int), ("size", ctypes.c_int), ("is_writable", ctypes.c_int))


class Argument(ctypes.Structure):
    """Mirrors `Argument` in native/runtime.h."""

    _fields_ = (("value", ctypes.c_uint64), ("bytes", ctypes.c_uint64))


def convert_argument(value: object, parameter: Parameter, label: str) -> Argument:
    """`value` as the kernel receives it. `label` names it in errors."""
    if parameter.is_pointer:
        return _convert_array(value, parameter.size, label)
    return _convert_integer(value, parameter.size, label)


def _convert_array(value: object, element_size: int, label: str) -> Argument:
    if not isinstance(value, np.ndarray):
        raise KernelError(f"{label} must be an array, not {type(value).__name__}")
    if not value.flags.c_contiguous:
        raise KernelError(f"{label} must be C-contiguous")
    is_packed_rows = value.dtype == np.uint64 and element_size == 4
    fits = value.dtype.kind in "biu" and value.dtype.isnative and value.itemsize == element_size
    if not (fits or is_packed_rows):
        raise KernelError(f"{label} must hold {element_size}-byte integers, not {value.dtype}")
    return Argument(value.ctypes.data, value.nbytes)


def _convert_integer(value: object, size: int, label: str) -> Argument:
    if not isinstance(value, int | np.integer | np.bool_):
        raise KernelError(f"{label} must be an integer, not {type(value).__name__}")
    if isinstance(value, np.generic):
        passed_size = value.itemsize
    elif not -(2**63) <= value < 2**63:
        raise KernelError(f"{label} does not fit in 64 bits")
    else:
        passed_size = 1 if isinstance(value, bool) else 8
    if passed_size != size:
        raise KernelError(
            f"{label} takes {size} bytes, but {type(value).__name__} is passed as {passed_size}"
        )
    return Argument(int(value) % 2**64, 0)
