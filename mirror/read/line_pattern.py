"""grep's pattern, matched so that the deadline holds inside one document too."""

import math
import pickle
import re
import subprocess
import sys

from mirror.read.deadline import Deadline, OutOfTime
from mirror.read.locate import compile_re2

# RE2 cannot be interrupted. At worst it takes a step for each byte and each instruction of the pattern, and this many
# steps take about a tenth of a second.
_STEPS = 10**7
_SMALLEST_WINDOW = 4096
_PLAIN_TEXT = re.compile(r"[\w ,:;/@#%&=-]{1,64}")
_MATCH_ALONE = """
import pickle, sys
pattern, *where = pickle.load(sys.stdin.buffer)
print(match.start() if (match := pattern.search(*where)) else -1)
"""


class LinePattern:
    def __init__(self, expression: str, deadline: Deadline, *, ignore_case: bool = False) -> None:
        self.expression = expression
        self._compiled = compile_re2(f"(?m){expression}", "pattern", ignore_case=ignore_case)
        self._text = expression.encode() if _PLAIN_TEXT.fullmatch(expression) and not ignore_case else None
        self._deadline = deadline
        self._window = max(_STEPS // self._compiled.programsize, _SMALLEST_WINDOW)
        self._most_at_once = 4 * self._window if deadline.seconds_left() < math.inf else math.inf

    def find(self, lines: bytes, start: int = 0) -> int | None:
        """Where the first match begins. `start` is that of a line."""
        while True:
            self._deadline.check()
            end = lines.find(b"\n", start + self._window) + 1 or len(lines)
            if end - start > self._most_at_once:
                end = lines.rfind(b"\n", start, end - 1) + 1 or end  # the long line gets a turn of its own
            if end - start > self._most_at_once:
                found = self._find_in_a_child(lines, start, end)
            elif self._text:  # RE2's wrapper takes longer than such a search
                found = at if (at := lines.find(self._text, start, end)) >= 0 else None
            else:
                found = match.start() if (match := self._compiled.search(lines, start, end)) else None
            if found is not None or end >= len(lines):
                return found
            start = end

    def _find_in_a_child(self, lines: bytes, start: int, end: int) -> int | None:
        """A match may span all of a line, so a huge one cannot be divided. A process can be killed."""
        base = max(start - 1, 0)  # a byte on either side tells the pattern whether the text ends there
        work = pickle.dumps((self._compiled, lines[base : end + 1], start - base, end - base))
        command, seconds = [sys.executable, "-P", "-c", _MATCH_ALONE], self._deadline.seconds_left()
        try:
            found = int(subprocess.run(command, input=work, capture_output=True, check=True, timeout=seconds).stdout)
        except subprocess.TimeoutExpired:
            raise OutOfTime from None
        return base + found if found >= 0 else None
