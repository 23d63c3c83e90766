"""A segment's table of its documents' addresses: sorted numbers, each a hash followed by a row."""

from array import array
from bisect import bisect_left
from hashlib import blake2b

from mirror.addresses import address_key
from mirror.store.document import Header

_ROW_BITS = 24


def keys_of(header: Header) -> list[str]:
    return [address_key(address) for address in (header.url, header.link) if address]


def numbers_of(header: Header, row: int) -> set[int]:
    return {_hashed(key) | row for key in keys_of(header)}


def rows_with(table: "array[int]", key: str) -> list[int]:
    """Those that have it in any letter case, and rarely another."""
    start = _hashed(key)
    return [number - start for number in table[bisect_left(table, start) : bisect_left(table, start + 2**_ROW_BITS)]]


def _hashed(key: str) -> int:
    digest = blake2b(key.casefold().encode(errors="replace"), digest_size=8 - _ROW_BITS // 8).digest()
    return int.from_bytes(digest) << _ROW_BITS
