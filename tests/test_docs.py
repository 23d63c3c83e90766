"""The manual's links lead somewhere, and its commands exist."""

import re
import shlex

import click
import pytest

from mirror.cli import cli
from tests.support.mirror import PROJECT

PAGES = [PROJECT / "README.md", *sorted((PROJECT / "docs").glob("*.md"))]


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links(page):
    prose = re.sub(r"```.*?```|`[^`\n]*`", "code", page.read_text(), flags=re.DOTALL)
    for path, anchor in re.findall(r"\]\((?!https://)([^)#]*)#?([^)]*)\)", prose):
        target = page.parent / path if path else page
        assert target.exists() and (not anchor or anchor in anchors(target)), f"{path}#{anchor}"
    assert page.name == "README.md" or f"(docs/{page.name})" in PAGES[0].read_text()


def test_every_command_line_names_a_real_command_and_real_options():
    lines = [line for page in PAGES for line in re.findall(r"^mirror [a-z].*", page.read_text(), re.MULTILINE)]
    assert len(lines) > 10
    for line in lines:
        command, words = cli, shlex.split(line.removesuffix("\\"), comments=True)[1:]
        while isinstance(command, click.Group):
            command = command.get_command(click.Context(command), words.pop(0))
        assert command is not None, line
        options = {name for parameter in command.params for name in parameter.opts}
        assert {word for word in words if word.startswith("--")} <= options, line
