"""Fits the polynomials of generator/transforms/scalar/math.c, and prints math_polynomials.h.

Each is a weighted least-squares fit at Chebyshev nodes, in 120 digits, which comes within a small
factor of the minimax error. Coefficients are rounded to their type one at a time, lowest first,
and the rest are fitted again to make up for it.

    python3 tests/math/fit_polynomials.py > generator/transforms/scalar/math_polynomials.h
"""

import math
import struct
from collections.abc import Callable
from decimal import Decimal, getcontext
from typing import NamedTuple

getcontext().prec = 120
NODES = 120
LN2 = Decimal(2).ln()
PI = 2 * sum(Decimal(2**n * math.factorial(n) ** 2) / math.factorial(2 * n + 1) for n in range(400))

Function = Callable[[Decimal], Decimal]


def series(z: Decimal, divisor: Callable[[int], int]) -> Decimal:
    return sum((z**n / divisor(n) for n in range(220)), Decimal(0))


def erf(x: Decimal) -> Decimal:
    return 2 * x / Decimal(PI).sqrt() * series(-x * x, lambda n: math.factorial(n) * (2 * n + 1))


def tanh(x: Decimal) -> Decimal:
    return 1 - 2 / ((2 * x).exp() + 1)


def atan(x: Decimal) -> Decimal:
    half = x / (1 + (1 + x * x).sqrt())
    return 2 * half * series(-half * half, lambda n: 2 * n + 1)


def asin(x: Decimal) -> Decimal:
    return atan(x / (1 - x * x).sqrt())


def erfcx(x: Decimal) -> Decimal:
    """e^(x^2) erfc(x). Where the series would cancel, it is Laplace's continued fraction."""
    if x < 4:
        return (1 - erf(x)) * (x * x).exp()
    rest = x
    for n in range(400, 0, -1):
        rest = x + Decimal(n) / 2 / rest
    return 1 / rest / Decimal(PI).sqrt()


def flattened_erfc(center: int) -> Function:
    def function(q: Decimal) -> Decimal:
        x = center * (1 + q) / (1 - q)
        return (1 + 2 * x) * erfcx(x) - 1

    return function


class Fit(NamedTuple):
    name: str
    meaning: str
    function: Function
    weight: Function  # turns an error in the function into the result's relative error
    single: tuple[int, float, float] | None  # terms, low, high
    double: tuple[int, float, float]
    double_function: Function | None = None  # where that is another


FITS = [
    Fit(
        "exp2",
        "2^r = 1 + r P(r)",
        lambda r: ((r * LN2).exp() - 1) / r,
        lambda r: abs(r) / (r * LN2).exp(),
        None,
        (11, -0.501, 0.501),
    ),
    Fit(
        "atanh",
        "atanh(s) / s = 1 + z / 3 + z^2 P(z), where z = s^2",
        lambda z: series(z, lambda n: 2 * n + 5),
        lambda z: z * z,
        (3, 0, 0.0295),
        (8, 0, 0.0295),
    ),
    Fit(
        "sin",
        "sin(r) = r + r z P(z), where z = r^2",
        lambda z: -series(-z, lambda n: math.factorial(2 * n + 3)),
        lambda z: z,
        (4, 0, 1.19**2),
        (6, 0, 0.8**2),
    ),
    Fit(
        "cos",
        "cos(r) = 1 + z P(z), where z = r^2",
        lambda z: -series(-z, lambda n: math.factorial(2 * n + 2)),
        lambda z: z,
        (4, 0, 1.19**2),
        (7, 0, 0.8**2),
    ),
    Fit(
        "tanh",
        "tanh(x) = x + x z P(z) up to 0.625, where z = x^2",
        lambda z: (tanh(z.sqrt()) / z.sqrt() - 1) / z,
        lambda z: z,
        (5, 0, 0.625**2),
        (11, 0, 0.625**2),
    ),
    Fit(
        "erf",
        "erf(x) = x + x P(z) up to 0.875, where z = x^2",
        lambda z: erf(z.sqrt()) / z.sqrt() - 1,
        lambda z: z.sqrt() / erf(z.sqrt()),
        (6, 0, 0.875**2),
        (11, 0, 0.875**2),
    ),
    Fit(
        "erfc",
        "erf(x) = 1 - 2^P(x) from 0.875, until that rounds to 1",
        lambda x: (1 - erf(x)).ln() / LN2,
        lambda x: (1 / erf(x) - 1) * LN2,
        (7, 0.875, 4),
        (18, 0.875, 6),
    ),
    Fit(
        "erfcx",
        "e^(x^2) erfc(x) (1 + 2 x) = 1 + P((x - c) / (x + c)), where c is 2 in f32 and 4 in f64",
        flattened_erfc(2),
        lambda q: Decimal(1),
        (10, -1, 0.67),
        (23, -1, 0.745),
        flattened_erfc(4),
    ),
    Fit(
        "expm1",
        "e^r = 1 + r + r^2 P(r)",
        lambda r: (r.exp() - 1 - r) / (r * r),
        abs,
        (6, -0.35, 0.35),
        (11, -0.35, 0.35),
    ),
    Fit(
        "atan",
        "atan(x) = x + x z P(z) up to 1, where z = x^2",
        lambda z: (atan(z.sqrt()) / z.sqrt() - 1) / z,
        lambda z: z,
        (8, 0, 1),
        (20, 0, 1),
    ),
    Fit(
        "asin",
        "asin(x) = x + x z P(z) up to 0.5, where z = x^2",
        lambda z: (asin(z.sqrt()) / z.sqrt() - 1) / z,
        lambda z: z,
        (5, 0, 0.25),
        (12, 0, 0.25),
    ),
]


def solve(rows: list[list[Decimal]]) -> list[Decimal]:
    """Gauss-Jordan elimination of an augmented, positive definite matrix."""
    for i in range(len(rows)):
        pivot = [value / rows[i][i] for value in rows[i]]
        rows = [[a - row[i] * b for a, b in zip(row, pivot, strict=True)] for row in rows]
        rows[i] = pivot
    return [row[-1] for row in rows]


def fit(what: Fit, terms: int, low: float, high: float, code: str) -> tuple[list[float], float]:
    """The coefficients, rounded to the `struct` type `code`, and the largest weighted error."""
    angles = (math.pi * (i + 0.5) / NODES for i in range(NODES))
    nodes = [Decimal((low + high + (high - low) * math.cos(angle)) / 2) for angle in angles]
    columns = [[what.weight(x) * x**power for x in nodes] for power in range(terms)]
    function = what.double_function if code == "d" and what.double_function else what.function
    residual = [what.weight(x) * function(x) for x in nodes]
    coefficients = []
    for first in range(terms):
        free = columns[first:]
        normal = [
            [
                sum((a * b for a, b in zip(left, right, strict=True)), Decimal(0))
                for right in [*free, residual]
            ]
            for left in free
        ]
        rounded = struct.unpack(code, struct.pack(code, float(solve(normal)[0])))[0]
        coefficients.append(rounded)
        residual = [r - Decimal(rounded) * c for r, c in zip(residual, free[0], strict=True)]
    return coefficients, float(max(abs(r) for r in residual))


def main() -> None:
    print("/* Made by tests/math/fit_polynomials.py, for math.c. The lowest power comes first. */")
    print("#ifndef PTXLOOM_GENERATOR_TRANSFORMS_SCALAR_MATH_POLYNOMIALS_H")
    print("#define PTXLOOM_GENERATOR_TRANSFORMS_SCALAR_MATH_POLYNOMIALS_H\n")
    print("/* Each list ends at its first 0. */")
    print("typedef struct Polynomial {\n    double f32[12], f64[24];\n} Polynomial;\n")
    print("/* clang-format off */")
    for what in FITS:
        print(f"\n/* {what.meaning} */\nstatic const Polynomial {what.name}_polynomial = {{")
        for name, code, shape in (("f32", "f", what.single), ("f64", "d", what.double)):
            if shape is None:
                continue
            coefficients, error = fit(what, *shape, code)
            digits = [f"{c:.9g}" if code == "f" else repr(c) for c in coefficients]
            print(f"    .{name} = {{ /* within 2^{math.log2(error):.1f} */")
            for i in range(0, len(digits), 3):
                print("        " + ", ".join(digits[i : i + 3]) + ",")
            print("    },")
        print("};")
    print("\n/* clang-format on */\n\n#endif")


if __name__ == "__main__":
    main()
