"""How the kernels are compiled and cached, and their vector instructions.

This is the only file that uses Numba's internals. Python calls a *kernel*, and only compiled code
calls a *subkernel*.

Loops over two to eight populations are too short for the compiler to vectorise, so the kernels
hold a row of populations in one LLVM vector, with one *lane* for each. A tuple carries the width,
because Numba knows a tuple's length when it compiles.
"""

import gc
import hashlib
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from functools import cache, partial
from pathlib import Path
from typing import Any

from llvmlite import binding, ir
from numba import config, njit, types
from numba.core import cgutils, codegen, compiler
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
QUAD = (0, 0, 0, 0)  # lanes for kernels that take any k four at a time, and so compile once

_notice: ContextVar[str] = ContextVar("notice", default="")


@contextmanager
def announcing_compilation(show: bool) -> Iterator[None]:
    """If `show` is set, the first kernel that the block has to compile says so on stderr."""
    text = "Compiling for this kind of fit. It takes a few seconds, and is kept for later fits.\n"
    token = _notice.set(text if show else "")
    try:
        yield
    finally:
        _notice.reset(token)


class _SubkernelLibrary(codegen.JITCodeLibrary):
    """Keeps a subkernel as LLVM code. Numba would assemble it, and again in each caller."""

    def _optimize_final_module(self) -> None:
        for function in self.get_defined_functions():
            function.linkage = "linkonce_odr"  # callers link to a copy
        self._shared_module = self._final_module.clone()
        for function in self.get_defined_functions():
            function.linkage = "available_externally"  # which gives no machine code


class _KernelLibrary(codegen.JITCodeLibrary):
    """Optimises a kernel with its subkernels, in one pass where Numba makes two."""

    def add_ir_module(self, module: Any) -> None:
        for function in module.functions:
            if function.blocks and function.name.startswith("_ZN7cpython"):
                # The wrapper that unpacks Python's arguments is long, and runs once for a call.
                function.attributes.add("noinline")
                function.attributes.add("optnone")
        super().add_ir_module(module)

    def _optimize_final_module(self) -> None:
        for function in self.get_defined_functions():
            # A shared copy could round unlike this one, and results would depend on the cache.
            if function.linkage == binding.Linkage.linkonce_odr:
                function.linkage = "private"  # an "internal" name would be found by other modules
        options = binding.create_pipeline_tuning_options(speed_level=2)
        options.loop_vectorization = True
        options.slp_vectorization = False
        options.loop_unrolling = options.loop_interleaving = False  # they double LLVM's time
        builder = binding.create_pass_builder(self._codegen._tm, options)
        builder.getModulePassManager().run(self._final_module, builder)


class _SubkernelCompiler(compiler.Compiler):
    def compile_extra(self, function: Any) -> Any:
        self.state.library = _SubkernelLibrary(self.state.targetctx.codegen(), function.__name__)
        return super().compile_extra(function)


class _KernelCompiler(compiler.Compiler):
    def compile_extra(self, function: Any) -> Any:
        if notice := _notice.get():
            print(notice, end="", file=sys.stderr, flush=True)
            _notice.set("")
        self.state.library = _KernelLibrary(self.state.targetctx.codegen(), function.__name__)
        self.state.library.enable_object_caching()
        collecting = gc.isenabled()
        gc.disable()  # the compiler makes millions of objects, and the collector would scan them
        try:
            return super().compile_extra(function)
        finally:
            if collecting:
                gc.enable()


_only_linked = partial(
    njit, pipeline_class=_SubkernelCompiler, no_cpython_wrapper=True, fastmath=_FAST, **_OPTIONS
)
subkernel = _only_linked(forceinline=True)
large_subkernel = _only_linked()  # a kernel's several calls share one copy, which compiles sooner


def kernel(function: Any) -> Any:
    """Compiles a function that Python calls. It releases the GIL, and is cached on disk."""
    # Numba's cache watches only the function's file, and not those of its subkernels.
    function.__qualname__ += f"_{_digest(Path(function.__code__.co_filename))}"
    options = {"nogil": True, "fastmath": _FAST, **_OPTIONS}
    compiled = cached(njit(function, pipeline_class=_KernelCompiler, **options))
    compiled.compile = interruptible()(compiled.compile)  # LLVM's callbacks swallow Ctrl-C
    return compiled


def cached(compiled: Any) -> Any:
    """Keeps a Numba function's machine code on disk, if Numba finds a folder that it can write."""
    with suppress(RuntimeError):  # without such a folder, each process compiles it afresh
        compiled.enable_caching()
    return compiled


@cache
def _digest(path: Path) -> str:
    """A hash of this source file, and of the modules of this package that it imports in turn."""
    source = path.read_text(encoding="utf-8")
    names = re.findall(rf"^from {__package__}\.(\w+) import", source, re.MULTILINE)
    imported = [_digest(Path(__file__).with_name(f"{name}.py")) for name in names]
    return hashlib.sha256("".join([source, *imported]).encode()).hexdigest()[:12]


def overloading(function: Any) -> Any:
    """Numba's `overload`, with the kernels' options."""
    options = {"pipeline_class": _SubkernelCompiler, "forceinline": True, **_OPTIONS}
    return overload(function, jit_options=options)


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
    """Sets one row of a contiguous (rows, width) array."""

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
    """The product in each lane."""
    return a(a, b), lambda context, builder, _, args: builder.fmul(*args, flags=["contract"])


@intrinsic
def plus(typing: Any, a: Any, b: Any) -> Any:
    """The sum in each lane."""
    return a(a, b), lambda context, builder, _, args: builder.fadd(*args, flags=["contract"])


@intrinsic
def lane_sum(typing: Any, vector: Any) -> Any:
    """The sum over all lanes."""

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
