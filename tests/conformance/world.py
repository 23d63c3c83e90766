"""What the conformance suite needs from each kind of source.

A module in `worlds/` joins the suite by defining `WORLDS`: by name, a function that takes pytest's `request` and
`tmp_path` and yields a `World` on a real or stand-in source that starts empty.
"""

from abc import ABC, abstractmethod


class World(ABC):
    """Paths are `folder/name`, one or more folders deep, and folders come into being as needed.

    The users `ann` and `bob` can read a new document, and `eve` cannot.
    """

    stable_ids = True  # whether an item keeps its id when it is renamed or moved
    folders_are_pages = False  # the children of a page `a.md` lie in `a/`, like those of a page `a`

    @abstractmethod
    def settings(self):
        """The mirror's config as a dict with one source, `src`. It is asked for again before every sync."""

    @abstractmethod
    def write(self, path, text):
        """Adds a document, or changes its text."""

    @abstractmethod
    def move(self, path, new_path):
        """Renames or moves a document or a folder."""

    @abstractmethod
    def delete(self, path):
        """A document, or a folder with all in it."""

    @abstractmethod
    def set_readers(self, folder, users):
        """Of `ann` and `bob`, only these may read what is in the folder. No text changes."""

    @abstractmethod
    def failing_halfway(self):
        """A context in which a listing starts and cannot be finished."""

    def expire_cursor(self):  # noqa: B027 - a source with no cursor has nothing to do
        """Makes the source refuse the cursors that it has handed out."""

    def downloads(self):  # noqa: B027
        """How many times content has been fetched so far, or None if the source cannot tell."""
