"""One tree as a callable formula, with its text, SymPy and graph forms."""

import math
import os
from dataclasses import dataclass
from typing import Any

import numpy as np
from deap import gp
lazy import networkx as nx
lazy from matplotlib.figure import Figure

from evosoc.errors import SettingError, look_up
from evosoc.numerics.types import Floats, Genomes
from evosoc.operators.trees import interpreter
from evosoc.operators.trees.evaluation import predict
from evosoc.operators.trees.grammar import Grammar, get_grammar
from evosoc.operators.trees.primitives import INFIX_OPERATORS, Builtin
lazy from evosoc.operators.trees.plots import draw_tree
lazy from evosoc.operators.trees.symbolic import convert_to_sympy
lazy from evosoc.plots.style import render_figure

_OPERATOR_BY_NAME = {name: operator for operator, name in INFIX_OPERATORS.items()}
PRECEDENCE = {"lt": 1, "gt": 1, "eq": 1, "add": 2, "sub": 2, "mul": 3, "div": 3}
_ATOM_PRECEDENCE = 9
_LATEX_TEMPLATES = {
    "div": r"\frac{{{}}}{{{}}}",
    "log": r"\ln\left|{}\right|",
    "sqrt": r"\sqrt{{\left|{}\right|}}",
    "square": r"\left({}\right)^{{2}}",
    "pow": r"\left|{}\right|^{{{}}}",
    "average": r"\frac{{{} + \left({}\right)}}{{2}}",
}
_SPREADSHEET_TEMPLATES = {
    "neg": "(-({0}))",
    "log": "LN(ABS({0}))",
    "sqrt": "SQRT(ABS({0}))",
    "square": "POWER({0}, 2)",
    "pow": "POWER(ABS({0}), {1})",
    "CMP": "SIGN({0} - ({1}))",
    "cutbetween": "IF({0} < 1, {1}, {2})",
    "lt": "IF({0} < {1}, 1, 0)",
    "gt": "IF({0} > {1}, 1, 0)",
    "eq": "IF({0} = {1}, 1, 0)",
    "and_": "IF(AND({0} <> 0, {1} <> 0), 1, 0)",
    "or_": "IF(OR({0} <> 0, {1} <> 0), 1, 0)",
    "not_": "IF({0} = 0, 1, 0)",
    "if_then_else": "IF({0} <> 0, {1}, {2})",
    "when": "IF({0} > {1}, {2}, NA())",
    **{name: name.upper() + "({0})" for name in ("exp", "sin", "cos")},
    **{name: name.upper() + "({0}, {1})" for name in ("max", "min", "average")},
}


@dataclass(frozen=True)
class Term:
    """A subtree. `name` is the name of a compiled primitive, and None for any other node."""

    symbol: int
    value: float = 0.0
    children: tuple[Term, ...] = ()
    name: str | None = None

    def list_subtrees(self) -> list[Term]:
        """Return the subtree at each node, in prefix order."""
        return [self, *(term for child in self.children for term in child.list_subtrees())]


def create_term(grammar: Grammar, symbol: int, *children: Term, value: float | None = None) -> Term:
    """Create the term for `symbol`. The default `value` is that of a fixed terminal."""
    implementation = grammar.implementations[symbol]
    value = float(grammar.ranges[symbol, 0]) if value is None else value
    return Term(
        symbol,
        value,
        children,
        implementation.name if isinstance(implementation, Builtin) else None,
    )


class Formula:
    """One tree, which can be called, printed and drawn. Its `len` is the number of nodes.

    Parameters
    ----------
    tree
        A DEAP `PrimitiveTree`, or a row of a population of trees.
    pset
        Its primitive set.
    digits
        The significant digits of a constant in LaTeX and in drawings.

    Examples
    --------
    >>> trees = operators.trees
    >>> pset = trees.primitive_set(["x", "y"])
    >>> formula = trees.Formula(trees.parse("x * 1 + y / 2", pset).to_deap(), pset).simplified()
    >>> print(formula)
    x + y / 2
    >>> formula(x=1, y=4)
    3.0
    >>> formula.s_expression()
    '(+ x (/ y 2))'
    """

    def __init__(self, tree: Any, pset: gp.PrimitiveSetTyped, digits: int = 4) -> None:
        self.pset, self.digits = pset, digits
        self.grammar = grammar = get_grammar(pset)
        if isinstance(tree, Term):
            self.root = tree
            return
        row = tree if isinstance(tree, np.void) else grammar.pack([tree])[0]
        stack: list[Term] = []
        for index in reversed(range(row["size"])):
            symbol = int(row["code"][index])
            children = [stack.pop() for _ in range(grammar.program[symbol, 1])]
            stack.append(create_term(grammar, symbol, *children, value=float(row["value"][index])))
        self.root = stack.pop()

    def __len__(self) -> int:
        return len(self.root.list_subtrees())

    def to_deap(self) -> gp.PrimitiveTree:
        """Return the formula as a DEAP `PrimitiveTree`."""
        return gp.PrimitiveTree(
            self.grammar.create_node(term.symbol, term.value) for term in self.root.list_subtrees()
        )

    def to_genomes(self, max_size: int = 0) -> Genomes:
        """Return a population of this one tree, with a capacity of at least `max_size` nodes."""
        return self.grammar.pack([self.to_deap()], max_size)

    def __call__(self, *columns: Any, **named: Any) -> Any:
        """Evaluate the formula on numbers or arrays, given in the variables' order or by name."""
        variables = self.grammar.variables
        values_by_name = dict(zip(variables, columns, strict=False))
        values_by_name |= {
            look_up("variable", name, dict(zip(variables, variables, strict=True))): value
            for name, value in named.items()
        }
        used_variables = set(self.list_variables())
        if used_variables - values_by_name.keys() or len(columns) > len(variables):
            raise SettingError(
                f"The formula takes the variables {', '.join(variables)}, and needs "
                f"{', '.join(sorted(used_variables))}."
            )
        inputs = np.array(
            np.broadcast_arrays(*(values_by_name.get(name, 0) for name in variables), 0)
        )
        values: Floats = predict(
            self.to_genomes(), self.pset, inputs.reshape(len(inputs), -1)[:-1]
        )[0]
        return values.reshape(inputs.shape[1:]) if inputs.ndim > 1 else values.item()

    def list_variables(self) -> list[str]:
        """Return the variables that the formula reads, in the order of the primitive set."""
        columns = {self.grammar.program[term.symbol, 2] for term in self.root.list_subtrees()}
        return [name for index, name in enumerate(self.grammar.variables) if index in columns]

    def _is_constant(self, term: Term) -> bool:
        return bool(self.grammar.program[term.symbol, 0] == interpreter.CONSTANT)

    def _format_label(self, term: Term, digits: int | None = None) -> str:
        node = self.grammar.create_node(term.symbol, term.value)
        if term.children:
            return _OPERATOR_BY_NAME.get(term.name or "", str(node.name))
        if isinstance(node.value, float):
            return f"{node.value:.{digits}g}" if digits else repr(node.value).removesuffix(".0")
        return str(node.value)

    def infix(self, digits: int | None = None) -> str:
        """Return infix text with constants of `digits` digits. With all, `parse` inverts it."""
        return self._format_term(self.root, digits, {})[0]

    def latex(self, digits: int | None = 0) -> str:
        """Return LaTeX with constants of `digits` digits: 0 means `self.digits`, and None all."""
        return self._format_term(
            self.root, self.digits if digits == 0 else digits, _LATEX_TEMPLATES
        )[0]

    def to_spreadsheet(self, **cells: str) -> str:
        """Return the formula for a spreadsheet, with all digits and without protection from 0.

        Parameters
        ----------
        **cells
            The cell of a variable, such as `x="A2"`. Any other variable keeps its name.
        """
        for name in cells:
            look_up("variable", name, dict.fromkeys(self.grammar.variables))
        return "=" + self._format_term(self.root, None, _SPREADSHEET_TEMPLATES | cells)[0]

    def _format_term(
        self, term: Term, digits: int | None, templates: dict[str, str]
    ) -> tuple[str, int]:
        """Return the text and its precedence. `templates` has the forms of names in a notation."""
        label, is_latex = self._format_label(term, digits), templates is _LATEX_TEMPLATES
        name = term.name or ("" if term.children or is_latex else label)
        parts = [self._format_term(child, digits, templates) for child in term.children]
        opening, closing = (r"\left(", r"\right)") if is_latex else ("(", ")")
        if name in templates and (
            term.children or templates[name] != _SPREADSHEET_TEMPLATES.get(name)
        ):
            return templates[name].format(*(text for text, _ in parts)), _ATOM_PRECEDENCE
        if term.name in PRECEDENCE:
            # At equal precedence the right operand keeps its brackets, to preserve the structure.
            left, right = (
                text
                if precedence >= PRECEDENCE[name] + (side or PRECEDENCE[name] == 1)
                else opening + text + closing
                for side, (text, precedence) in enumerate(parts)
            )
            operator = {"*": r"\cdot", "==": "="}.get(label, label) if is_latex else label
            return f"{left} {operator} {right}", PRECEDENCE[name]
        if is_latex and self._is_constant(term) and label[-1].isdigit():
            mantissa, _, power = label.partition("e")
            label = rf"{mantissa} \times 10^{{{int(power)}}}" if power else label
            return label, 2 if power or label.startswith("-") else _ATOM_PRECEDENCE
        if is_latex and len(label) > 1:
            label = r"\mathrm{" + label.replace("_", r"\_") + "}"
        return label + (
            opening + ", ".join(text for text, _ in parts) + closing if parts else ""
        ), _ATOM_PRECEDENCE

    def s_expression(self, digits: int | None = None) -> str:
        """Return a Lisp S-expression with constants of `digits` digits, by default all."""

        def format_term(term: Term) -> str:
            parts = " ".join([self._format_label(term, digits), *map(format_term, term.children)])
            return f"({parts})" if term.children else parts

        return format_term(self.root)

    def __str__(self) -> str:
        return self.infix()

    def __repr__(self) -> str:
        return f"<Formula {self.infix(self.digits)}>"

    def _repr_latex_(self) -> str:
        return f"${self.latex()}$"

    def sympy(self) -> Any:
        """Return a SymPy expression in real variables, which keeps the protected operations.

        It needs the extra "symbolic".
        """
        return convert_to_sympy(self)

    def simplified(self) -> Formula:
        """Return the formula with constants folded and identities such as `x * 1` removed.

        It equals the original wherever all subexpressions are finite.
        """
        return Formula(self._simplify(self.root), self.pset, self.digits)

    def _simplify(self, term: Term) -> Term:
        children = tuple(map(self._simplify, term.children))
        term = Term(term.symbol, term.value, children, term.name)
        if term.name is None:
            return term
        constants = [child.value if self._is_constant(child) else None for child in children]
        literal = self.grammar.first_literal + self.grammar.types.index(
            self.grammar.nodes[term.symbol].ret
        )

        def create_constant(value: float) -> Term:
            return Term(literal, value)

        if None not in constants:
            value = float(self.grammar.implementations[term.symbol](*constants))
            return create_constant(value) if math.isfinite(value) else term
        first, last = children[0], children[-1]
        # `when`, or a user's function, may make a subtree undefined.
        is_always_defined = all(
            node.name not in (None, "when") for node in term.list_subtrees() if node.children
        )
        if term.name in ("cutbetween", "if_then_else") and constants[0] is not None:
            return (
                children[1]
                if (constants[0] < 1 if term.name == "cutbetween" else constants[0])
                else last
            )
        if term.name in ("cutbetween", "if_then_else") and children[1] == last:
            return last
        if len(children) == 2 and first == last and term.name in ("max", "min", "average"):
            return first
        if (
            len(children) == 2
            and first == last
            and is_always_defined
            and term.name in ("sub", "CMP", "div")
        ):
            return create_constant(float(term.name == "div"))
        if (term.name, constants[-1]) in (("add", 0), ("sub", 0), ("mul", 1), ("div", 1)):
            return first
        if (term.name, constants[0]) in (("add", 0), ("mul", 1)):
            return last
        if term.name == "mul" and 0 in constants and is_always_defined:
            return create_constant(0.0)
        return first.children[0] if term.name == first.name == "neg" else term

    def graph(self) -> nx.DiGraph[int]:
        """Return the tree as a graph whose nodes are indexed in prefix order and have a `label`."""
        graph: nx.DiGraph[int] = nx.DiGraph()

        def add_subtree(term: Term) -> int:
            node_index = len(graph)
            graph.add_node(node_index, label=self._format_label(term, self.digits))
            for child in term.children:
                graph.add_edge(node_index, add_subtree(child))
            return node_index

        add_subtree(self.root)
        return graph

    def draw(self, figure: Figure) -> None:
        """Draw the tree on `figure`."""
        draw_tree(figure, self.graph())

    def plot(self, path: str | os.PathLike[str] | None = None) -> Figure:
        """Return a figure of the tree, and save it to `path` if that is given."""
        return render_figure(self.draw, path)
