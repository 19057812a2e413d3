"""A parser of formulas in infix or as S-expressions. Nothing in the text is ever executed."""

import math
import re

from deap import gp

from evosoc.errors import DataError, format_value, look_up
from evosoc.operators.trees.formula import PRECEDENCE, Formula, Term, create_term
from evosoc.operators.trees.grammar import ARGUMENTS, ARITY, MAX_NODES, RETURNS, get_grammar
from evosoc.operators.trees.primitives import INFIX_OPERATORS

MAX_NESTING = 100
_MAX_TEXT_LENGTH = 100 * MAX_NODES
_TOO_LONG_MESSAGE = f"The formula is too long: the limit is {MAX_NODES:,} nodes."
_NUMBER_PATTERN = r"(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?"
_INFIX_TOKEN = re.compile(rf"{_NUMBER_PATTERN}|\w+|==|\S")
_PREFIX_TOKEN = re.compile(r"[()]|[^\s()]+")
_UNICODE_OPERATORS = str.maketrans("\N{MINUS SIGN}\N{MULTIPLICATION SIGN}\N{DIVISION SIGN}", "-*/")


def parse(text: str, pset: gp.PrimitiveSetTyped) -> Formula:
    """Parse a formula in infix, as an S-expression, or in DEAP's function notation.

    Parameters
    ----------
    text
        For example "x * (y + 2)", "(* x (+ y 2))" or "mul(x, add(y, 2))", with up to 100 levels
        and 10,000 nodes.
    pset
        The primitive set that defines the names.

    Examples
    --------
    >>> trees = operators.trees
    >>> pset = trees.primitive_set(["x", "y"])
    >>> trees.parse("(* x (+ y 2))", pset)
    <Formula x * (y + 2)>
    """
    if len(text) > _MAX_TEXT_LENGTH:
        raise DataError(_TOO_LONG_MESSAGE)
    text = text.translate(_UNICODE_OPERATORS).strip()
    # In infix, no bracket opens on a spaced operator, or on a name with another term after it.
    is_prefix = re.match(
        r"\(\s*(?:(?:[-+*/<>]|==)\s|[*/+<>]|[A-Za-z_][\w-]*\s+(?:[\w.(]|-[\d.]))", text
    )
    parser = _Parser((_PREFIX_TOKEN if is_prefix else _INFIX_TOKEN).findall(text), pset)
    term, _ = parser.parse_prefix(0) if is_prefix else parser.parse_infix(0, 0)
    if parser.tokens:
        raise parser.create_error(f"Expected the end, but found {parser.tokens[-1]!r}")
    if len(term.list_subtrees()) > MAX_NODES:
        raise DataError(_TOO_LONG_MESSAGE)
    return Formula(parser.resolve_types(term, 0), pset)


class _Parser:
    """A recursive descent parser. Each parsing method returns a term and its height."""

    def __init__(self, tokens: list[str], pset: gp.PrimitiveSetTyped) -> None:
        self.tokens = tokens[::-1]
        self.grammar = get_grammar(pset)
        self.names = {
            str(node.name if self.grammar.symbols[symbol, ARITY] else node.value): symbol
            for symbol, node in enumerate(self.grammar.nodes[: self.grammar.first_literal])
            if not isinstance(node, type)
        }

    def create_error(self, cause: str) -> DataError:
        """Return a syntax error that shows `cause` and the next tokens."""
        rest = " ".join(self.tokens[:-9:-1])
        location = f"at {format_value(rest)}" if rest else "at its end"
        return DataError(f"Cannot read the formula. {cause}, {location}.")

    def _consume_token(self, expected: str | None = None) -> str:
        if not self.tokens or expected not in (None, self.tokens[-1]):
            raise self.create_error(f"Expected {expected or 'another token'}")
        return self.tokens.pop()

    def _peek_token(self) -> str:
        return self.tokens[-1] if self.tokens else ""

    def _check_depth(self, depth: int) -> None:
        if depth > MAX_NESTING:
            raise self.create_error(f"It is nested more than {MAX_NESTING} levels deep")

    def _create_node(self, token: str, children: list[tuple[Term, int]]) -> tuple[Term, int]:
        if not children and re.fullmatch(rf"[-+]?{_NUMBER_PATTERN}", token):
            if not math.isfinite(float(token)):
                raise self.create_error(f"{format_value(token)} is too large")
            return Term(self.grammar.first_literal, float(token)), 0
        if token in INFIX_OPERATORS and token not in self.names:
            name = "neg" if token == "-" and len(children) == 1 else INFIX_OPERATORS[token]
            symbol = self.names[name] if name in self.names else self.grammar.find_symbol(name)
        else:
            symbol = (
                self.names[token]
                if token in self.names
                else look_up("name", token[:80], self.names)
            )
        arity = self.grammar.symbols[symbol, ARITY]
        if arity != len(children):
            raise self.create_error(f"{token} takes {arity} arguments, not {len(children)}")
        height = 1 + max((height for _, height in children), default=-1)
        self._check_depth(height)
        return create_term(self.grammar, symbol, *(term for term, _ in children)), height

    def parse_prefix(self, depth: int) -> tuple[Term, int]:
        """Parse one S-expression."""
        self._check_depth(depth)
        token = self._consume_token()
        if token != "(":
            return self._create_node(token, [])
        token, children = self._consume_token(), []
        while self._peek_token() not in (")", ""):
            children.append(self.parse_prefix(depth + 1))
        self._consume_token(")")
        return self._create_node(token, children)

    def parse_infix(self, depth: int, min_precedence: int) -> tuple[Term, int]:
        """Parse operands that are joined by operators above `min_precedence`."""
        left = self._parse_operand(depth)
        while (
            precedence := PRECEDENCE.get(INFIX_OPERATORS.get(self._peek_token(), ""), 0)
        ) > min_precedence:
            left = self._create_node(
                self._consume_token(), [left, self.parse_infix(depth, precedence)]
            )
        return left

    def _parse_operand(self, depth: int) -> tuple[Term, int]:
        self._check_depth(depth)
        token = self._consume_token()
        if token == "(":
            inner = self.parse_infix(depth + 1, 0)
            self._consume_token(")")
            return inner
        if token == "-":
            is_number = re.fullmatch(_NUMBER_PATTERN, self._peek_token())
            return (
                self._create_node(token + self._consume_token(), [])
                if is_number
                else self._create_node(token, [self._parse_operand(depth + 1)])
            )
        if not re.match(r"[\w.]", token):
            raise self.create_error(f"Expected a number or a name, but found {token!r}")
        children: list[tuple[Term, int]] = []
        while self._peek_token() == ("," if children else "("):
            self._consume_token()
            children.append(self.parse_infix(depth + 1, 0))
        if children:
            self._consume_token(")")
        return self._create_node(token, children)

    def resolve_types(self, term: Term, type_index: int) -> Term:
        """Check that `term` has the expected type, and give each constant that of its position."""
        grammar = self.grammar
        expected_type = grammar.types[type_index]
        if term.symbol >= grammar.first_literal:
            if expected_type in (object, float) or (
                expected_type in (int, bool) and expected_type(term.value) == term.value
            ):
                return Term(grammar.first_literal + type_index, term.value)
        elif grammar.is_subtype[grammar.symbols[term.symbol, RETURNS], type_index]:
            children = map(
                self.resolve_types,
                term.children,
                grammar.symbols[term.symbol, ARGUMENTS:].tolist(),
                strict=False,
            )
            return Term(term.symbol, term.value, tuple(children), term.name)
        raise DataError(
            f"Cannot read the formula. It has "
            f"{format_value(str(grammar.create_node(term.symbol, term.value).name))} where a "
            f"{expected_type.__name__} is needed."
        )
