"""Conversion of formulas to SymPy."""

from typing import Any

from evosoc.errors import EvosocError
from evosoc.numerics.fast_math import EXP_LIMIT
from evosoc.operators.trees import interpreter
lazy from evosoc.operators.trees.formula import Formula, Term


def convert_to_sympy(formula: Formula) -> Any:
    """Return `formula` as a SymPy expression that keeps the protected operations."""
    try:
        import sympy
    except ImportError:
        raise EvosocError(
            'SymPy output needs the extra "symbolic": pip install ".[symbolic]"'
        ) from None

    def select_branch(condition: Any, then: Any, otherwise: Any) -> Any:
        return sympy.Piecewise((then, condition), (otherwise, True))

    limit = int(EXP_LIMIT)
    translations: dict[str, Any] = {
        "add": lambda a, b: a + b,
        "sub": lambda a, b: a - b,
        "mul": lambda a, b: a * b,
        "div": lambda a, b: sympy.S.One if b.is_zero else select_branch(sympy.Ne(b, 0), a / b, 1),
        "neg": lambda a: -a,
        "max": lambda a, b: select_branch(b > a, b, a),
        "min": lambda a, b: select_branch(b < a, b, a),
        "average": lambda a, b: (a + b) / 2,
        "log": lambda a: (
            sympy.S.Zero if a.is_zero else select_branch(sympy.Ne(a, 0), sympy.log(abs(a)), 0)
        ),
        "exp": lambda a: sympy.exp(
            sympy.Max(-limit, sympy.Min(a, limit, evaluate=False), evaluate=False)
        ),
        "sqrt": lambda a: sympy.sqrt(abs(a)),
        "square": lambda a: a**2,
        "pow": lambda a, b: select_branch(sympy.Ne(a, 0), abs(a) ** b, select_branch(b > 0, 0, 1)),
        "sin": sympy.sin,
        "cos": sympy.cos,
        "CMP": lambda a, b: sympy.sign(a - b),
        "cutbetween": lambda a, b, c: select_branch(a < 1, b, c),
        "lt": lambda a, b: select_branch(a < b, 1, 0),
        "gt": lambda a, b: select_branch(a > b, 1, 0),
        "eq": lambda a, b: select_branch(sympy.Eq(a, b), 1, 0),
        "and_": lambda a, b: select_branch(sympy.Ne(a * b, 0), 1, 0),
        "or_": lambda a, b: select_branch(sympy.Ne(a**2 + b**2, 0), 1, 0),
        "not_": lambda a: select_branch(sympy.Eq(a, 0), 1, 0),
        "if_then_else": lambda a, b, c: select_branch(sympy.Ne(a, 0), b, c),
        "when": lambda a, b, c: sympy.Piecewise((c, a > b)),
    }
    grammar = formula.grammar

    def convert_term(term: Term) -> Any:
        node = grammar.nodes[term.symbol]
        if term.children:
            function = (
                translations[term.name] if term.name else sympy.Function(node.name, real=True)
            )
            return sympy.sympify(function(*map(convert_term, term.children)), strict=True)
        if grammar.program[term.symbol, 0] == interpreter.CONSTANT:
            return (
                sympy.Integer(int(term.value))
                if term.value.is_integer()
                else sympy.Float(term.value)
            )
        return sympy.Symbol(str(node.value), real=True)

    return convert_term(formula.root)
