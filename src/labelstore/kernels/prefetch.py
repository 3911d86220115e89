"""Asking the processor for memory before a kernel needs it."""

from typing import Any

import numba
from llvmlite import ir
from numba.extending import intrinsic


@intrinsic  # type: ignore[untyped-decorator]
def prefetch(_typing: Any, array: Any, position: Any) -> Any:
    """Start to load a C-ordered array's element at a flat position. Any position is safe."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        data = context.make_array(signature.args[0])(context, builder, arguments[0]).data
        address = builder.bitcast(builder.gep(data, [arguments[1]]), ir.IntType(8).as_pointer())
        flag = ir.IntType(32)
        shape = ir.FunctionType(ir.VoidType(), [address.type, flag, flag, flag])
        function = builder.module.declare_intrinsic("llvm.prefetch", [address.type], shape)
        builder.call(function, [address, flag(0), flag(3), flag(1)])  # to read, keep close, as data

    return numba.void(array, position), emit
