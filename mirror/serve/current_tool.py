"""The read tool of the config in force. One that a reload replaced is closed once its last call has ended."""

import threading
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager

from mirror.read import ReadTool


class CurrentTool:
    """Safe to share between threads."""

    def __init__(self, tool: ReadTool) -> None:
        self._tool = tool
        self._holders = Counter([tool])  # its calls, and this object while the tool is current
        self._lock = threading.Lock()

    @contextmanager
    def borrowed(self) -> Iterator[ReadTool]:
        with self._lock:
            tool = self._tool
            self._holders[tool] += 1
        try:
            yield tool
        finally:
            self._release(tool)

    def replace(self, tool: ReadTool) -> None:
        with self._lock:
            old, self._tool = self._tool, tool
            self._holders[tool] += 1
        self._release(old)

    def close(self) -> None:
        self._release(self._tool)

    def _release(self, tool: ReadTool) -> None:
        with self._lock:
            self._holders[tool] -= 1
            if self._holders[tool]:
                return
            del self._holders[tool]
        tool.close()
