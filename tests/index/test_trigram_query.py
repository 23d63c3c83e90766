"""The trigrams that a pattern asks for never rule out a line that RE2 would match."""

import random

import pytest
import re2

from mirror.errors import UsageError
from mirror.index.trigram_query import stays_within_lines, trigram_query
from mirror.index.trigrams import Bitmaps
from mirror.read.locate import compile_re2
from tests.index.patterns import random_line, random_pattern


def passing(lines):
    """For a pattern, the lines that the index would let through if each were a block."""
    bitmaps = Bitmaps()
    for line in lines:
        bitmaps.add(f"{line}\n".encode())
    slots = list(map(int.from_bytes, bitmaps))
    width = len(lines) + -len(lines) % 8

    def for_pattern(pattern, ignore_case=False):
        bits = trigram_query(pattern, ignore_case).narrow((1 << width) - 1, slots.__getitem__)
        return {line for line, bit in zip(lines, f"{bits:0{width}b}", strict=False) if bit == "1"}

    return for_pattern


def test_no_matching_line_is_ruled_out():
    rng = random.Random(1)
    lines = [random_line(rng) for _ in range(150)]
    passed, narrowed_with_matches = passing(lines), 0
    for _ in range(3000):
        pattern, ignore_case = random_pattern(rng, lines), rng.random() < 0.3
        try:
            compiled = compile_re2(f"(?m){pattern}", "pattern", ignore_case=ignore_case)
        except UsageError:
            continue
        if stays_within_lines(pattern):
            candidates = passed(pattern, ignore_case)
            matching = {line for line in lines if compiled.search(line.encode())}
            assert matching <= candidates, (pattern, ignore_case)
            narrowed_with_matches += bool(matching) and len(candidates) < len(lines) / 2
    assert narrowed_with_matches > 400


@pytest.mark.parametrize(
    ("pattern", "line"),
    [
        ("pumx(?i)*", "pum"),
        (r"pumx\Q\E?", "pum"),
        (r"\Qpumx\E?", "pum"),
        (r"\Qa\b.c", r"a\b.c"),
        ("pu+mp", "puuump"),
        ("pum{2}p", "pummp"),
        ("pump{02}", "pump{02}"),
        ("pump{,2}", "pump{,2}"),
        ("xyz[+-[:alpha:]abc|def]", "def]"),
        ("[]abc]def", "adef"),
        ("[^]abc]def", "zdef"),
        ("[[:alpha:]|(]def", "zdef"),
        (r"\x41bcd\101bcd\x{41}bcd", "AbcdAbcdAbcd"),
        (r"\pLbcd\p{Greek}bcd", "zbcdλbcd"),
        ("(?P<name>pump)s", "pumps"),
        ("valve(?i)s|ÖL", "öl"),
        ("(?i)kiss", "\N{KELVIN SIGN}iſſ"),
        ("(?i)\N{KELVIN SIGN}iſſ", "KISS"),
        ("(?i)ΟΔΟΣ", "οδος"),
        ("(?i)größe", "GRÖẞE"),
        ("(?i)𐐀𐐁", "𐐨𐐩"),
        ("(" * 500 + "pump" + ")" * 500, "pump"),
        ("needle", "x" * 300_000 + "needle"),
    ],
    ids=lambda value: ascii(value[:30]),
)
def test_awkward_patterns(pattern, line):
    assert compile_re2(pattern, "pattern").search(line.encode())
    assert passing([line])(pattern) == {line}


@pytest.mark.parametrize("pattern", ["pump", r"\bp[Uu]mps?\b", r"(valve|pump) \d+", "(?i)PUMP", "(?i)ÖL", r"^.*\.pdf"])
def test_a_literal_rules_out_the_lines_that_lack_it(pattern):
    assert passing(["öl pump 1.pdf", "a seal, 2 gaskets"])(pattern) == {"öl pump 1.pdf"}


def test_re2_folds_nothing_else_into_ascii_and_nothing_in_the_higher_planes():
    beyond_ascii = "".join(map(chr, range(0x80, 0x110000))).encode(errors="ignore")
    assert {each.decode() for each in re2.findall(rb"(?i)[\x00-\x7f]", beyond_ascii)} == {"\N{KELVIN SIGN}", "ſ"}
    assert not re2.search(rb"\p{Lu}|\p{Ll}|\p{Lt}", beyond_ascii[beyond_ascii.index(chr(0x20000).encode()) :])
