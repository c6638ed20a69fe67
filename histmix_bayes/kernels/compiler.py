"""Vector instructions for Numba: one lane a population.

Loops over two to eight populations are too short for the compiler to vectorise, so the kernels
hold a row of populations in one LLVM vector. A tuple carries the width, because Numba knows a
tuple's length when it compiles.
"""

import hashlib
from contextlib import suppress
from pathlib import Path
from typing import Any

from llvmlite import ir
from numba import config, njit, types
from numba.core import cgutils
from numba.extending import intrinsic, models, overload, register_model

from histmix_bayes.interrupts import interruptible

if config.DISABLE_JIT:
    raise ImportError(
        "histmix_bayes cannot run with NUMBA_DISABLE_JIT set: its samplers use vector "
        "instructions, which exist only in compiled code. Unset that variable."
    )

# Kernels allocate nothing, so they need no reference counts: they compile and run faster.
_OPTIONS = {"_nrt": False, "error_model": "numpy", "no_cfunc_wrapper": True}
_FAST = {"contract", "reassoc", "nsz"}  # NaN and infinity keep their meaning
_SOURCES = b"".join(path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py")))
_DIGEST = hashlib.sha256(_SOURCES).hexdigest()[:12]
QUAD = (0, 0, 0, 0)  # lanes for kernels that take any k four at a time, and so compile once
# Called by kernels alone. Unless it is inlined, a fresh kernel rounds unlike its cached copy.
subkernel = njit(no_cpython_wrapper=True, forceinline=True, fastmath=_FAST, **_OPTIONS)


def cached(compiled: Any) -> Any:
    """Keeps a Numba function's machine code on disk, if Numba finds a folder that it can write."""
    with suppress(RuntimeError):  # without such a folder, each process compiles it afresh
        compiled.enable_caching()
    return compiled


def kernel(function: Any) -> Any:
    """Compiles a function that Python calls. It releases the GIL, and is cached on disk."""
    # Numba's cache watches only the function's own file, not those of its subkernels.
    function.__qualname__ += f"_{_DIGEST}"
    compiled = cached(njit(function, nogil=True, fastmath=_FAST, **_OPTIONS))
    compiled.compile = interruptible()(compiled.compile)  # LLVM's callbacks swallow Ctrl-C
    return compiled


def overloading(function: Any) -> Any:
    """Numba's `overload`, with the kernels' options."""
    return overload(function, jit_options={"_nrt": False}, inline="always")


def lanes_for(k: int) -> tuple[int, ...]:
    """The width for k populations: 4, 8, 16 and so on. Each width is compiled once."""
    return (0,) * max(4, 1 << (k - 1).bit_length())


class _Lanes(types.Type):
    def __init__(self, width: int) -> None:
        self.width = width
        super().__init__(name=f"Lanes{width}")


@register_model(_Lanes)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, lanes: _Lanes) -> None:
        super().__init__(manager, lanes, ir.VectorType(ir.DoubleType(), lanes.width))


def _row_pointer(context: Any, builder: Any, signature: Any, args: Any, vector: Any) -> Any:
    data = context.make_array(signature.args[0])(context, builder, args[0]).data
    row = context.cast(builder, args[1], signature.args[1], types.intp)
    return builder.gep(builder.bitcast(data, vector.as_pointer()), [row])


@intrinsic
def load(typing: Any, array: Any, row: Any, lanes: Any) -> Any:
    """One row of a contiguous (rows, width) array."""

    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        vector = context.get_value_type(signature.return_type)
        return builder.load(_row_pointer(context, builder, signature, args, vector), align=8)

    return _Lanes(len(lanes))(array, row, lanes), build


@intrinsic
def store(typing: Any, array: Any, row: Any, vector: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        pointer = _row_pointer(context, builder, signature, args, args[2].type)
        builder.store(args[2], pointer, align=8)
        return context.get_dummy_value()

    return types.none(array, row, vector), build


@intrinsic
def add(typing: Any, array: Any, row: Any, vector: Any) -> Any:
    """Adds to a row in place."""

    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        pointer = _row_pointer(context, builder, signature, args, args[2].type)
        total = builder.fadd(builder.load(pointer, align=8), args[2], flags=["contract"])
        builder.store(total, pointer, align=8)
        return context.get_dummy_value()

    return types.none(array, row, vector), build


@intrinsic
def fill(typing: Any, value: Any, lanes: Any) -> Any:
    """The same float in every lane."""

    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        vector = context.get_value_type(signature.return_type)(ir.Undefined)
        for lane in range(len(lanes)):
            vector = builder.insert_element(vector, args[0], cgutils.int32_t(lane))
        return vector

    return _Lanes(len(lanes))(types.float64, lanes), build


@intrinsic
def times(typing: Any, a: Any, b: Any) -> Any:
    return a(a, b), lambda context, builder, _, args: builder.fmul(*args, flags=["contract"])


@intrinsic
def plus(typing: Any, a: Any, b: Any) -> Any:
    return a(a, b), lambda context, builder, _, args: builder.fadd(*args, flags=["contract"])


@intrinsic
def lane_sum(typing: Any, vector: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        total = args[0]
        while (half := total.type.count // 2) > 0:
            masks = (ir.VectorType(cgutils.int32_t, half)([*range(h, h + half)]) for h in (0, half))
            total = builder.fadd(*(builder.shuffle_vector(total, total, m) for m in masks))
        return builder.extract_element(total, cgutils.int32_t(0))

    return types.float64(vector), build


@intrinsic
def running_sums(typing: Any, vector: Any) -> Any:
    """The sums up to each lane, and the last. They are added in order, so they never fall."""

    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        sums, total = args[0], builder.extract_element(args[0], cgutils.int32_t(0))
        for lane in map(cgutils.int32_t, range(1, vector.width)):
            total = builder.fadd(total, builder.extract_element(args[0], lane))
            sums = builder.insert_element(sums, total, lane)
        return context.make_tuple(builder, signature.return_type, (sums, total))

    return types.Tuple((vector, types.float64))(vector), build


@intrinsic
def differences(typing: Any, vector: Any) -> Any:
    """Each lane less the one before it."""

    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        width = vector.width
        mask = ir.VectorType(cgutils.int32_t, width)([width, *range(width - 1)])
        return builder.fsub(args[0], builder.shuffle_vector(args[0], args[0].type(None), mask))

    return vector(vector), build


@intrinsic
def exceeds(typing: Any, a: Any, b: Any) -> Any:
    """1 in the lanes where a > b, and 0 in the others."""

    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        kind = args[0].type
        return builder.select(builder.fcmp_ordered(">", *args), kind([1.0] * a.width), kind(None))

    return a(a, b), build
