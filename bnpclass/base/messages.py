"""Errors and warnings that know which options they mention, so that flags can replace them."""

import ast
from string import Formatter
from typing import Any, NamedTuple


class Mention(NamedTuple):
    """An option of `fit` or of a prior, with its spelling in Python."""

    text: str
    name: str
    value: Any = None


class Message(str):
    """Text that remembers its parts: prose and mentions. `+` keeps them; an f-string does not."""

    parts: tuple[str | Mention, ...]

    def __new__(cls, *parts: str | Mention) -> "Message":
        text = "".join(part.text if isinstance(part, Mention) else part for part in parts)
        message = super().__new__(cls, text)
        message.parts = tuple(piece for part in parts for piece in getattr(part, "parts", [part]))
        return message

    def __add__(self, other: str) -> "Message":
        return Message(self, other)

    def __radd__(self, other: str) -> "Message":
        return Message(other, self)


def mention(template: str, /, *plain: Any, **values: Any) -> Message:
    """Write a message whose options and priors stand in braces.

    `{method='mcmc'}`, `{trials=}`, `{max_cells}` and `{Voronoi()}` read as they are written.
    `{draws}` takes its value from the keyword of that name. `{}` and `{!r}` take the positional
    arguments, as in `str.format`: a user's text goes there, never into the template.

    Examples
    --------
    >>> mention("{!r} needs {draws} or {method='exact'}.", "age", draws=4000)
    "'age' needs draws=4000 or method='exact'."
    """
    formatter, remaining = Formatter(), iter(plain)
    parts: list[str | Mention] = []
    for prose, field, spec, conversion in formatter.parse(template):
        parts.append(prose)
        if field:
            parts.append(_read_field(field, values))
        elif field is not None:
            item = formatter.convert_field(next(remaining), conversion)
            parts.append(item if isinstance(item, Message) else format(item, spec or ""))
    return Message(*parts)


def option(name: str, value: Any) -> Message:
    """Mention one option whose name is itself a variable."""
    return Message(_read_field(name, {name: value}))


def _read_field(field: str, values: dict[str, Any]) -> Mention:
    if field in values:
        return Mention(f"{field}={values[field]!r}", field, values[field])
    if field[0].isupper():
        return Mention(field, "prior", field.removesuffix("()"))
    name, _, value = field.partition("=")
    return Mention(field, name, ast.literal_eval(value) if value else None)
