"""The compiled primitives as functions for DEAP's primitive sets."""

import keyword
import math
import operator
import random
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from deap import gp

from evosoc.errors import SettingError, look_up
from evosoc.operators.trees import interpreter


@dataclass(frozen=True)
class Builtin:
    """A primitive that takes numbers or arrays, and runs compiled inside trees."""

    name: str
    operation: int
    arity: int
    logical: bool = False

    def __post_init__(self) -> None:
        # DEAP names a primitive after its function.
        vars(self)["__name__"] = self.name

    def __call__(self, *arguments: Any) -> Any:
        result = interpreter.apply_elementwise(self.operation, *arguments)
        result = result != 0 if self.logical else result
        return result if result.ndim else result.item()


PRIMITIVES = {
    builtin.name: builtin
    for builtin in (
        Builtin("add", interpreter.ADD, 2),
        Builtin("sub", interpreter.SUB, 2),
        Builtin("mul", interpreter.MUL, 2),
        Builtin("div", interpreter.DIV, 2),
        Builtin("neg", interpreter.NEG, 1),
        Builtin("max", interpreter.MAX, 2),
        Builtin("min", interpreter.MIN, 2),
        Builtin("average", interpreter.AVERAGE, 2),
        Builtin("log", interpreter.LOG, 1),
        Builtin("exp", interpreter.EXP, 1),
        Builtin("sqrt", interpreter.SQRT, 1),
        Builtin("square", interpreter.SQUARE, 1),
        Builtin("pow", interpreter.POW, 2),
        Builtin("sin", interpreter.SIN, 1),
        Builtin("cos", interpreter.COS, 1),
        Builtin("CMP", interpreter.CMP, 2),
        Builtin("cutbetween", interpreter.CUTBETWEEN, 3),
        Builtin("lt", interpreter.LT, 2, True),
        Builtin("gt", interpreter.GT, 2, True),
        Builtin("eq", interpreter.EQ, 2, True),
        Builtin("and_", interpreter.AND, 2, True),
        Builtin("or_", interpreter.OR, 2, True),
        Builtin("not_", interpreter.NOT, 1, True),
        Builtin("if_then_else", interpreter.IF, 3),
        Builtin("when", interpreter.WHEN, 3),
    )
}
"""The compiled primitives by name, as functions for `pset.addPrimitive`."""

INFIX_OPERATORS = {"+": "add", "-": "sub", "*": "mul", "/": "div", "<": "lt", ">": "gt", "==": "eq"}

_EQUIVALENT_FUNCTIONS = {
    "add": (operator.add, np.add),
    "sub": (operator.sub, np.subtract),
    "mul": (operator.mul, np.multiply),
    "neg": (operator.neg, np.negative),
    "max": (max,),
    "min": (min,),
    "sin": (math.sin, np.sin),
    "cos": (math.cos, np.cos),
    "lt": (operator.lt,),
    "gt": (operator.gt,),
    "eq": (operator.eq,),
    "not_": (operator.not_,),
}
# On integers these are bitwise operations.
_EQUIVALENT_ON_BOOLEANS = {"and_": (operator.and_,), "or_": (operator.or_,)}


def find_builtin(function: Any, argument_types: Sequence[type]) -> Builtin | None:
    """Return the compiled primitive that is equivalent to `function` by identity, or None."""
    if not all(argument_type in (object, float, int, bool) for argument_type in argument_types):
        return None
    table: dict[str, Any] = _EQUIVALENT_FUNCTIONS | (
        _EQUIVALENT_ON_BOOLEANS if set(argument_types) == {bool} else {}
    )
    for name, equivalents in table.items():
        if any(function is equivalent for equivalent in equivalents):
            function = PRIMITIVES[name]
    return (
        function
        if isinstance(function, Builtin) and function.arity == len(argument_types)
        else None
    )


@dataclass(frozen=True)
class Uniform:
    """A uniform ephemeral random constant, which the compiled operators draw without Python.

    Parameters
    ----------
    low, high
        The range of the constant.

    Examples
    --------
    >>> pset = operators.trees.primitive_set(["x"], constants=None)
    >>> pset.addEphemeralConstant("weight", operators.trees.Uniform(0, 10))
    """

    low: float
    high: float

    def __call__(self) -> float:
        return random.uniform(self.low, self.high)


def primitive_set(
    variables: Iterable[str],
    primitives: Iterable[str] = ("add", "sub", "mul", "div"),
    constants: tuple[float, float] | None = (-1, 1),
) -> gp.PrimitiveSet:
    """Create a DEAP `PrimitiveSet` of compiled primitives.

    Parameters
    ----------
    variables
        The names of the input variables.
    primitives
        Keys of `PRIMITIVES`, or infix operators such as "+".
    constants
        The range of the ephemeral random constants, or None for no constants.

    Examples
    --------
    >>> pset = operators.trees.primitive_set(["x"], ["+", "*", "sin"], constants=(0, 5))
    >>> pset.arguments, pset.prims_count
    (['x'], 3)
    """
    names = [variables] if isinstance(variables, str) else list(variables)
    pset = gp.PrimitiveSet("model", len(names))
    for name in dict.fromkeys(primitives):
        builtin = look_up("primitive", INFIX_OPERATORS.get(name, name), PRIMITIVES)
        pset.addPrimitive(builtin, builtin.arity, name=builtin.name)
    if constants is not None:
        pset.addEphemeralConstant("constant_", Uniform(*constants))
    used_names = set(pset.mapping)
    for index, name in enumerate(names):
        if not name.isidentifier() or keyword.iskeyword(name) or name in used_names:
            raise SettingError(
                f"{name!r} cannot name a variable. Use a Python identifier that is not a keyword, "
                "a primitive or another variable."
            )
        used_names.add(name)
        pset.renameArguments(**{f"ARG{index}": name})
    return pset
