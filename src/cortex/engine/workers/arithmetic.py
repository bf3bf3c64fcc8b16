"""The math worker: exact arithmetic on a restricted syntax tree.

Values are fractions. Only an irrational step, such as sqrt(2), makes a float, and the result then says "about".
"""

import ast
import math
import operator
import re
from collections.abc import Callable
from decimal import Context, Decimal
from fractions import Fraction
from typing import Any

from cortex.engine.workers.dates import shifted_date, without_dates
from cortex.engine.workers.task import WorkerError

Number = Fraction | float

MAX_CHARACTERS = 1000
MAX_DIGITS = 1000  # of any numerator or denominator on the way
_LIMIT = 10**MAX_DIGITS
_SHOWN = 12  # the significant digits of a result that cannot be written out

_SYMBOLS = str.maketrans(
    {"×": "*", "·": "*", "÷": "/", "−": "-", "–": "-", "^": "**", "²": "**2", "³": "**3", "π": "pi"}
    | dict.fromkeys("$€£`\\", "")
)
_AS_PYTHON = [
    (re.compile(r"(?<=[\d)])(?<!\b0(?=x)) ?(?:x|times) ?(?=[\d(])"), "*"),
    (re.compile(r"(?<![\d.])([\d.]+) ?% ?of\b"), r"(\1/100)*"),
    (re.compile(r"(?<![\d.])([\d.]+)%(?! ?[\w(.])"), r"(\1/100)"),
    (re.compile(r"(?<![\w.])(\d+)!(?!!)"), r"factorial(\1)"),
    (re.compile(r"(?<![\w.])0+(?=\d)"), ""),
]
_THOUSANDS = re.compile(r"(?<![\d.,])[1-9]\d{0,2}(?:,\d{3})+(?!,?\d)")


def calculate(payload: str) -> str:
    if len(payload) > MAX_CHARACTERS:
        raise WorkerError(f"The expression is longer than {MAX_CHARACTERS:,} characters.")
    expression = _expression(payload)
    try:
        if day := shifted_date(expression):
            return day
        source = _as_python(without_dates(expression))
        return _written(_value(ast.parse(source, mode="eval").body, source))
    except SyntaxError:
        raise WorkerError("That is not an arithmetic expression. Write numbers and + - * / ** ( ) only.") from None
    except (RecursionError, MemoryError):
        raise WorkerError("The expression is nested too deeply.") from None
    except ZeroDivisionError:
        raise WorkerError("Division by zero.") from None
    except ArithmeticError:
        raise WorkerError(f"A number is too large: the limit is {MAX_DIGITS:,} digits, or 1e308 if inexact.") from None
    except ValueError:
        raise WorkerError("The result is not a real number.") from None
    except TypeError:
        raise WorkerError("A function was given the wrong number of arguments.") from None


def _expression(payload: str) -> str:
    """The one calculation that is asked for."""
    if re.search(r"[\d)] *\n\s*[\w(-]|=.*[,;] .*=", payload.strip()):
        raise WorkerError("Write one expression at a time, on one line.")
    # Models write `total = 17 * 23`, and put their own guess on either side of the sum.
    text = re.sub(r"^[a-z_]\w* ?=", "", " ".join(payload.lower().translate(_SYMBOLS).split()))
    sides = [side.strip(" ?").removesuffix(".") for side in re.split(r"(?<![=!<>])=(?!=)", text)]
    return next((side for side in sides if not re.fullmatch(r"-?[\d.,]*", side)), sides[0])


def _as_python(text: str) -> str:
    """Arithmetic as people and models write it, in Python's notation."""
    if re.search(r"[\d)] ?[+-] ?[\d.]+%(?! ?[\w(.*/])", text):
        raise WorkerError("Say what the percentage is of, as in 80 - 20% of 80.")
    # Inside the brackets of a function that takes several numbers, a comma parts them.
    if not re.search(r"(min|max|gcd|lcm|comb|perm|pow|round|log) ?\(", text):
        text = _THOUSANDS.sub(lambda number: number[0].replace(",", ""), text)
    elif _THOUSANDS.search(text) and re.search(r", |,0\d", text):
        raise WorkerError("The commas are ambiguous. Write numbers without thousands separators.")
    for pattern, replacement in _AS_PYTHON:
        text = pattern.sub(replacement, text)
    return text


def _value(node: ast.expr, source: str) -> Number:
    match node:
        case ast.Constant(value=int(whole)) if not isinstance(whole, bool):
            value: Number | int = whole
        case ast.Constant(value=float()):
            value = _decimal(ast.get_source_segment(source, node) or "")
        case ast.Name(id=name) | ast.Attribute(value=ast.Name(id="math"), attr=name) if name in _CONSTANTS:
            value = _CONSTANTS[name]
        case ast.UnaryOp(op=sign, operand=operand) if type(sign) in _OPERATORS:
            value = _OPERATORS[type(sign)](_value(operand, source))
        case ast.BinOp(left=left, op=sign, right=right) if type(sign) in _OPERATORS:
            value = _OPERATORS[type(sign)](_value(left, source), _value(right, source))
        case ast.Call(
            func=ast.Name(id=name) | ast.Attribute(value=ast.Name(id="math"), attr=name), args=arguments, keywords=[]
        ) if name in _FUNCTIONS:
            numbers = [_value(argument, source) for argument in arguments]
            value = _FUNCTIONS[name](*numbers)
            if any(isinstance(number, float) and abs(number) >= 10**_SHOWN for number in numbers):
                value = float(value)  # rounding does not make its last digits right
        case _:
            raise WorkerError(f"`{ast.unparse(node)[:40]}` is not arithmetic. Write numbers and + - * / ** ( ) only.")
    if isinstance(value, float):
        if not math.isfinite(value):
            raise OverflowError
        return value
    if max(abs(value.numerator), value.denominator) >= _LIMIT:
        raise OverflowError
    return Fraction(value)


def _decimal(digits: str) -> Fraction:
    """From the digits as written, since the float that Python made of 0.1 is not a tenth."""
    number = Decimal(digits)
    if abs(number.adjusted()) > MAX_DIGITS:
        raise OverflowError
    return Fraction(number)


def _power(base: Number, exponent: Number) -> Number:
    if isinstance(base, Fraction) and isinstance(exponent, Fraction):
        # The size is known beforehand, so 9**9**9 costs nothing.
        digits = math.log10(max(abs(base.numerator), base.denominator))
        root = _root(base, exponent.denominator)
        if root is not None and (not digits or abs(exponent) <= MAX_DIGITS / digits):
            return root**exponent.numerator
    result = math.pow(base, exponent)
    if base and not result:
        raise OverflowError
    return result


def _root(number: Fraction, degree: int) -> Fraction | None:
    """The root, if it is a fraction."""
    if degree == 1:
        return number
    if degree > MAX_DIGITS or (number < 0 and degree % 2 == 0):
        return None
    root = Fraction(*(_whole_root(abs(part), degree) for part in number.as_integer_ratio()))
    return (-root if number < 0 else root) if root**degree == abs(number) else None


def _whole_root(number: int, degree: int) -> int:
    """Rounded down, by Newton's method from above."""
    root = 1 << -(-number.bit_length() // degree)
    while root and (better := ((degree - 1) * root + number // root ** (degree - 1)) // degree) < root:
        root = better
    return root


def _whole(number: Number, most: float = math.inf) -> int:
    if number != int(number):
        raise WorkerError("That function takes whole numbers.")
    if not -most <= number <= most:
        raise OverflowError
    return int(number)


def _round(number: Number, places: Number = Fraction(0)) -> Fraction:
    """Halves go away from zero, as at school."""
    scale = Fraction(10) ** _whole(places, MAX_DIGITS)
    rounded = math.floor(abs(Fraction(number)) * scale + Fraction(1, 2)) / scale
    return -rounded if number < 0 else rounded


def _counting(count: Callable[[int, int], int]) -> Callable[[Number, Number], int]:
    return lambda items, chosen: count(_whole(items, 10**12), _whole(chosen, 4 * MAX_DIGITS))


def _written(value: Number) -> str:
    if isinstance(value, float):
        return f"about {value:.{_SHOWN}g}"
    top, bottom = value.as_integer_ratio()
    if bottom == 1:
        return str(top)
    if pow(10, 4 * _SHOWN, bottom) == 0:
        return f"{Context(prec=2 * MAX_DIGITS).divide(top, bottom):f}"
    near = f"about {Context(prec=_SHOWN).divide(top, bottom):g}"
    return f"{value} ({near})" if bottom < 10**_SHOWN else near


_CONSTANTS = {"pi": math.pi, "e": math.e}
_OPERATORS: dict[type[ast.AST], Callable[..., Any]] = {
    ast.UAdd: operator.pos,
    ast.USub: operator.neg,
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.FloorDiv: operator.floordiv,
    ast.Mod: operator.mod,
    ast.Pow: _power,
}
_FUNCTIONS: dict[str, Callable[..., Any]] = {
    "abs": abs,
    "int": math.trunc,
    "min": min,
    "max": max,
    "pow": _power,
    "round": _round,
    "sqrt": lambda number: _power(number, Fraction(1, 2)),
    "factorial": lambda number: math.factorial(_whole(number, MAX_DIGITS)),
    "gcd": lambda *numbers: math.gcd(*map(_whole, numbers)),
    "lcm": lambda *numbers: math.lcm(*map(_whole, numbers)),
    "comb": _counting(math.comb),
    "perm": _counting(math.perm),
    "ln": math.log,
    **{name: getattr(math, name) for name in "floor ceil exp log log2 log10 sin cos tan radians".split()},
}
