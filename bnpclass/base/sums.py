"""Inner products whose order of summation is fixed.

To vectorize a sum, LLVM must be allowed to reorder it, and then nothing promises that two copies of
a kernel agree in the last digits, as seeded draws need. Here the vector code is written out. BLAS
is no faster at these sizes, and its threads would fight the chains'.
"""

from typing import Any

import numba
import numpy as np
from llvmlite import ir
from numba.core import cgutils
from numba.extending import intrinsic

from bnpclass.base.compiling import kernel
from bnpclass.base.inner_kernels import inner_kernel

_WIDTH = 512  # bits in a vector of partial sums


@intrinsic
def dots(typing_context: Any, rows: Any, vector: Any) -> Any:
    """Return the inner product of a contiguous vector with the start of each array of a tuple.

    The sums have the vector's precision, which the arrays' must not pass.
    """
    lanes = _WIDTH // vector.dtype.bitwidth

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        def call(name: str, kind: Any, *values: Any) -> Any:
            function = ir.FunctionType(kind, [value.type for value in values])
            name = f"llvm.{name}".format(f"v{lanes}{kind.element.intrinsic_name}")
            return builder.call(
                cgutils.get_or_insert_function(builder.module, function, name), values
            )

        def load(array: Any, start: Any, mask: Any) -> Any:
            own = ir.VectorType(array.data.type.pointee, lanes)
            pointer = builder.bitcast(builder.gep(array.data, [start]), own.as_pointer())
            if mask is None:
                value = builder.load(pointer, align=4)
            else:
                value = call("masked.load.{}.p0", own, pointer, cgutils.int32_t(4), mask, own(None))
            return value if own == kind else builder.fpext(value, kind)

        def add(start: Any, mask: Any = None) -> None:
            shared = load(second, start, mask)
            for array, total in zip(firsts, totals, strict=True):
                terms = load(array, start, mask), shared, builder.load(total)
                builder.store(call("fmuladd.{}", kind, *terms), total)

        def pick(value: Any, places: Any) -> Any:
            places = ir.VectorType(cgutils.int32_t, len(places))(list(places))
            return builder.shuffle_vector(value, value, places)

        second = context.make_array(vector)(context, builder, arguments[1])
        members = cgutils.unpack_tuple(builder, arguments[0])
        firsts = [context.make_array(rows.dtype)(context, builder, each) for each in members]
        kind, size = ir.VectorType(second.data.type.pointee, lanes), second.nitems
        totals = [cgutils.alloca_once_value(builder, kind(None)) for _ in firsts]
        whole = builder.and_(size, size.type(-lanes))
        with cgutils.for_range_slice(builder, size.type(0), whole, size.type(lanes)) as (start, _):
            add(start)
        places = ir.VectorType(size.type, lanes)(list(range(lanes)))
        rest = builder.insert_element(places, builder.sub(size, whole), cgutils.int32_t(0))
        add(whole, builder.icmp_signed("<", places, pick(rest, [0] * lanes)))
        sums = []
        for value in map(builder.load, totals):
            while (half := value.type.count // 2) >= 1:
                value = builder.fadd(pick(value, range(half)), pick(value, range(half, 2 * half)))
            value = builder.extract_element(value, cgutils.int32_t(0))
            sums.append(context.cast(builder, value, vector.dtype, numba.float64))
        return context.make_tuple(builder, signature.return_type, sums)

    if vector.layout == rows.dtype.layout == "C":
        return numba.types.UniTuple(numba.float64, rows.count)(rows, vector), generate
    return None


@inner_kernel
def dot(first: np.ndarray, second: np.ndarray) -> float:
    """Return the inner product over the length of `second`."""
    return dots((first,), second)[0]  # type: ignore[call-arg, no-any-return]


@inner_kernel
def products(matrix: np.ndarray, first: int, vector: np.ndarray, out: np.ndarray) -> None:
    """Write each row's inner product with a vector, from the column `first` on."""
    last = len(matrix) - 1
    for k in range(0, len(matrix), 4):
        b, c, d = min(k + 1, last), min(k + 2, last), min(k + 3, last)
        rows = matrix[k][first:], matrix[b][first:], matrix[c][first:], matrix[d][first:]
        out[k], out[b], out[c], out[d] = dots(rows, vector)  # type: ignore[call-arg]


@kernel
def weighted_products(columns: np.ndarray, weights: np.ndarray, scores: np.ndarray) -> np.ndarray:
    """Return the lower triangle of the columns' Gram matrix, and a last row of their scores.

    With no weights, only the scores are filled in.
    """
    result, weighted = np.zeros((len(columns) + 1, len(columns))), np.empty(len(weights))
    for k in range(len(columns) if len(weights) else 0):
        for i in range(len(weights)):
            weighted[i] = weights[i] * columns[k, i]
        products(columns[: k + 1], np.int64(0), weighted, result[k])
    products(columns, np.int64(0), scores, result[len(columns)])
    return result


@kernel
def combine(coefficients: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """Return ``coefficients @ columns``, taking four columns in each pass."""
    result, last = np.zeros(columns.shape[1]), len(coefficients) - 1
    for k in range(0, len(coefficients), 4):
        b, c, d = min(k + 1, last), min(k + 2, last), min(k + 3, last)
        one, two = coefficients[k], coefficients[b] * (b == k + 1)
        three, four = coefficients[c] * (c == k + 2), coefficients[d] * (d == k + 3)
        for i in range(len(result) if one or two or three or four else 0):
            pair = one * columns[k, i] + two * columns[b, i]
            result[i] += pair + (three * columns[c, i] + four * columns[d, i])
    return result
