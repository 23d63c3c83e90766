"""Microsoft's QuickXorHash."""

import base64

_WIDTH = 160  # bits in the register; and so bytes this far apart land on the same bits
_BLOCK = _WIDTH * 64


class QuickXor:
    def __init__(self) -> None:
        self.size = 0
        self._folded = 0  # all blocks of the input, XORed

    def update(self, data: bytes) -> None:
        shift = 8 * (self.size % _WIDTH)
        folded = 0
        for start in range(0, len(data), _BLOCK):
            folded ^= int.from_bytes(data[start : start + _BLOCK], "little")
        self._folded ^= folded << shift
        self.size += len(data)

    def digest(self) -> str:
        columns, rest = 0, self._folded
        while rest:
            columns ^= rest & (1 << 8 * _WIDTH) - 1
            rest >>= 8 * _WIDTH
        register = 0
        for position, byte in enumerate(columns.to_bytes(_WIDTH, "little")):
            register ^= byte << 11 * position % _WIDTH
        register = (register ^ register >> _WIDTH) & (1 << _WIDTH) - 1
        return base64.b64encode((register ^ self.size << _WIDTH - 64).to_bytes(20, "little")).decode()
