"""Trigrams hashed into slots. A slot's bitmap has a bit for each block of text, set if the block may hold one of them.

The text is indexed with its ASCII letters in lower case. A segment with fewer than `SLOTS` slots takes the remainder.
"""

from collections.abc import Iterator

SLOTS = 2**13

_FACTOR = 0x9E3779 << 8  # the shift drops the last of four bytes that are read as one number
_SHIFT = 32 - 13
_LONGEST = 2**18  # a block with so long a line would fill its slots anyway
_AT_ONCE = 64  # blocks; a multiple of eight


def slots_of(text: bytes) -> list[int]:
    text = text.lower()
    return [(int.from_bytes(text[n : n + 3], "little") * _FACTOR & 0xFFFFFFFF) >> _SHIFT for n in range(len(text) - 2)]


class Bitmaps:
    """Takes the blocks in order. `slots` is a power of two, or zero for no bitmaps."""

    def __init__(self, slots: int = SLOTS) -> None:
        self._slots = slots
        self._waiting: list[bytes | None] = []  # None for one that is too long
        self._table = bytearray()  # for each eight blocks, a byte for each slot

    def add(self, block: bytes) -> None:
        if self._slots:
            self._waiting.append(block if len(block) <= _LONGEST else None)
            if len(self._waiting) == _AT_ONCE:
                self._take_waiting()

    def _take_waiting(self) -> None:
        import numpy as np  # slow to load, and a grep does not need it

        blocks, slots = [b"" if block is None else block for block in self._waiting], self._slots
        # The two trigrams that run on into the next block set needless bits, which does no harm.
        text = b"".join([*blocks, bytes(3)]).lower()
        windows = np.ndarray(len(text) - 3, "<u4", text, strides=(1,))
        places = np.repeat(np.arange(len(blocks)) * slots, list(map(len, blocks)))
        places += windows * np.uint32(_FACTOR) >> _SHIFT & slots - 1
        present = np.zeros((len(blocks) + -len(blocks) % 8, slots), np.uint8)
        present.reshape(-1)[places] = 1
        present[[number for number, block in enumerate(self._waiting) if block is None]] = 1
        bits = (0x80 >> np.arange(8, dtype=np.uint8))[:, None]
        self._table += np.bitwise_or.reduce(present.reshape(-1, 8, slots) * bits, axis=1).tobytes()
        self._waiting = []

    def __iter__(self) -> Iterator[bytes]:
        """One for each slot, with the first block in the highest bit. No block can be added after this."""
        if not self._slots:
            return
        import numpy as np

        if self._waiting:
            self._take_waiting()
        table = np.frombuffer(self._table, np.uint8).reshape(-1, self._slots)
        for first in range(0, self._slots, 64):
            yield from (bitmap.tobytes() for bitmap in table[:, first : first + 64].copy().T)
