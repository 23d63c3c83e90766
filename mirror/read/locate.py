"""Finds what a path or glob names in a view, and words the answer when it names nothing."""

import difflib
from collections.abc import Callable
from itertools import islice

import re2

from mirror import globs
from mirror.errors import NotFound, UsageError
from mirror.read.view import Document, View
from mirror.store import names


class NoSuchPath(NotFound):
    """The message is the same whether or not the path is hidden."""

    def __init__(self, view: View, path: str) -> None:
        self.hidden = view.hides(path)
        self.suggestion = _nearest(view, path)
        advice = f"Did you mean {self.suggestion[0]}?" if self.suggestion else "List a folder to see what is there."
        super().__init__(f"No such document or folder: {path[:300]!r}. {advice}")


def _nearest(view: View, path: str) -> tuple[str, str | None] | None:
    if document := view.document(path + names.DOCUMENT):
        return document
    folder = ""
    for name in path.split("/"):
        if not view.has_folder(f"{folder}{name}/"):
            break
        folder += f"{name}/"
    siblings = {entry[0][len(folder) :].casefold(): entry for entry in islice(view.names(folder), 2000)}
    close = difflib.get_close_matches(name.casefold()[:255], siblings, n=1, cutoff=0.7)
    return siblings[close[0]] if close else None


def locate(view: View, path: str) -> Document | str:
    """A document, or a folder's path as the view spells it."""
    if document := view.document(path):
        return document
    folder = f"{path}/" if path else ""
    if not view.has_folder(folder):
        raise NoSuchPath(view, path)
    return folder


def glob_filter(glob: str | None, folder: str) -> Callable[[str], bool]:
    """As in ripgrep, a glob with no slash is for the name alone, and a leading `!` turns it round."""
    if glob is None:
        return lambda _: True
    wanted = not glob.startswith("!")
    pattern = glob.removeprefix("!")
    matches = glob_matcher(pattern if "/" in pattern else f"**/{pattern}", folder)
    return lambda path: matches(path) == wanted


def glob_matcher(pattern: str, folder: str) -> Callable[[str], bool]:
    """The pattern may start at the folder or at the top, and may leave out the `.md` that the mirror adds."""
    expression = globs.translate(pattern.removeprefix("./").lstrip("/"))
    compiled = compile_re2(rf"(?:{globs.literal(folder)})?{expression}(?:\.md)?", "glob")
    return lambda path: compiled.fullmatch(path.encode()) is not None


def compile_re2(expression: str, what: str, *, ignore_case: bool = False) -> "re2._Regexp":
    options = re2.Options()
    options.log_errors = False
    options.never_nl = True
    options.never_capture = True
    options.case_sensitive = not ignore_case
    try:
        return re2.compile(expression.encode(), options)
    except re2.error as error:
        cause = error.args[0].decode(errors="replace").replace("(?m)", "", 1)[:200]
        raise UsageError(f"Bad {what}: {cause!r}. The syntax is RE2's; escape what is meant as plain text.") from None
