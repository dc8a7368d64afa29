import ast
import re
from pathlib import Path
from string import Formatter

import pytest

import bnpclass
from bnpclass.base.messages import mention
from bnpclass.cli import main
from bnpclass.cli.arguments import PRIORS
from bnpclass.cli.messages import WITHOUT_FLAGS, flag_for, in_flags


def mentioned_names():
    for path in Path(bnpclass.__file__).parent.rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            is_mention = isinstance(node, ast.Call) and getattr(node.func, "id", "") == "mention"
            if is_mention and isinstance(node.args[0], ast.Constant):
                fields = (field for _, field, _, _ in Formatter().parse(node.args[0].value))
                yield from (re.match(r"\w+", field)[0] for field in fields if field)


@pytest.fixture
def flags(capsys):
    with pytest.raises(SystemExit):
        main(["fit", "--help"])
    return set(re.findall(r"(?m)^  (--[a-z-]+)", capsys.readouterr().out))


def test_messages_mention_only_flags_and_priors_that_exist(flags):
    names = set(mentioned_names()) - set(PRIORS.values()) - WITHOUT_FLAGS
    assert "trials" in names
    assert set(map(flag_for, names)) <= flags


def test_every_flag_is_in_the_manual(flags):
    page = (Path(__file__).parents[2] / "docs" / "command-line.md").read_text(encoding="utf-8")
    found = set(re.findall(r"--(?:no-)?([a-z-]*[a-z])", page))
    assert {flag[2:].removeprefix("no-") for flag in flags} <= found


def test_hints_are_quoted_as_any_shell_reads_them():
    assert in_flags(mention("{positive}", positive="not well")) == '--positive "not well"'
