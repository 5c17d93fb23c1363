"""The language of contrasts, parsed into a tree. No part of an expression is ever run as code."""

import re
from dataclasses import dataclass
from typing import NoReturn

from racefit.errors import InputError, suggest

FUNCTIONS = ("log", "exp", "sqrt", "logit", "atanh")
MOST_CHARACTERS = 2000
MOST_OPERANDS = 100
MOST_NESTED_SLOPES = 2
_QUOTED = r"""'[^']*'|"[^"]*"|`[^`]*`"""
_NUMBER = r"(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?"
_LEVEL = r"[^,|\]]+"


@dataclass(frozen=True)
class Name:
    text: str


@dataclass(frozen=True)
class Call:
    """One of FUNCTIONS, or an operator."""

    function: str
    arguments: tuple["Node", ...]


@dataclass(frozen=True)
class Slope:
    of: "Node"
    covariate: str


@dataclass(frozen=True)
class Select:
    of: "Node"
    levels: tuple[tuple[str, tuple[str, ...]], ...] = ()
    """Factors, each with the levels chosen."""


Node = float | Name | Call | Slope | Select


def quoted(label: str) -> str:
    """`label` as it can be written in a selection."""
    if re.fullmatch(r"""[^,|=\[\]'"`\s]([^,|=\[\]]*[^,|=\[\]\s])?""", label):
        return label
    mark = next((mark for mark in "'\"" if mark not in label), "`")
    return f"{mark}{label}{mark}"


class _Parser:
    def __init__(self, text: str) -> None:
        self.text, self.at, self.operands, self.slopes = text, 0, 0, 0

    def take(self, pattern: str) -> str:
        found = re.compile(rf"\s*({pattern})").match(self.text, self.at)
        self.at = found.end() if found else self.at
        return found[1] if found else ""

    def fail(self, wanted: str) -> NoReturn:
        rest = self.text[self.at :].strip()
        place = f"before '{rest[:30]}'" if rest else "at the end"
        raise InputError(f"{wanted} is expected {place}. A contrast looks like B[E=accuracy] - B[E=speed].")

    def expect(self, sign: str) -> None:
        if not self.take(re.escape(sign)):
            self.fail(f"'{sign}'")

    def label(self, bare: str, wanted: str) -> str:
        if text := self.take(_QUOTED):
            return text[1:-1]
        return self.take(bare).strip() or self.fail(wanted)

    def sum(self) -> Node:
        node = self.product()
        while sign := self.take("[-−+]"):
            node = Call("+" if sign == "+" else "-", (node, self.product()))
        return node

    def product(self) -> Node:
        node = self.operand()
        while sign := self.take("[*/]"):
            node = Call(sign, (node, self.operand()))
        return node

    def count(self) -> None:
        self.operands += 1
        if self.operands > MOST_OPERANDS:
            raise InputError(f"a contrast may have {MOST_OPERANDS} operands and selections.")

    def operand(self) -> Node:
        self.count()
        if self.take("[-−]"):
            return Call("-", (0.0, self.operand()))
        node = self.primary()
        while self.take(r"\["):
            self.count()
            node = Select(node, self.selection())
        return node

    def primary(self) -> Node:
        if number := self.take(_NUMBER):
            return float(number)
        name = self.take(r"\w+")
        if not self.take(r"\("):
            return Name(name) if name else self.fail("a parameter or a number")
        if name and name not in (*FUNCTIONS, "slope"):
            raise InputError(f"'{name}' is not a function. {suggest(name, (*FUNCTIONS, 'slope'))}")
        node = self.slope() if name == "slope" else self.sum()
        self.expect(")")
        return Call(name, (node,)) if name in FUNCTIONS else node

    def slope(self) -> Slope:
        self.slopes += 1
        if self.slopes > MOST_NESTED_SLOPES:
            raise InputError("a slope of a slope is the most that can be taken.")
        node = self.sum()
        self.slopes -= 1
        self.expect(",")
        return Slope(node, self.label(r"(\w+\()+[^()]*\)+(?=\s*\))|[^()]+", "a covariate"))

    def selection(self) -> tuple[tuple[str, tuple[str, ...]], ...]:
        chosen: list[tuple[str, tuple[str, ...]]] = []
        while not self.take(r"\]"):
            if chosen and not self.take(","):
                self.fail("',' or ']'")
            factor = self.label(r"[^=,\]]+", "a factor")
            self.expect("=")
            levels = [self.label(_LEVEL, "a level")]
            while self.take(r"\|"):
                levels.append(self.label(_LEVEL, "a level"))
            chosen.append((factor, tuple(levels)))
        return tuple(chosen)


def parse(text: str) -> Node:
    if len(text) > MOST_CHARACTERS:
        raise InputError(f"a contrast may have {MOST_CHARACTERS} characters.")
    parser = _Parser(text)
    node = parser.sum()
    if parser.text[parser.at :].strip():
        parser.fail("one of + - * /")
    return node
