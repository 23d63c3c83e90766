"""Random lines, and random patterns that have a fair chance of matching one."""

from mirror import globs

WORDS = [
    *("pump", "Pump", "PUMPS", "valve", "seal", "kiss", "\N{KELVIN SIGN}iſſ", "Größe", "GRÖẞE", "οδος", "ΟΔΟΣ"),
    *("İstanbul", "ıslak", "ǅungla", "検査成績書", "𐐀𐐨", "4471", "a.b", "x{2}", "[1]", "a|b", "c\\d", "aaaa", "\t"),
]
NOISE = [
    *("?", "*", "+", "+?", "{2}", "{0,2}", "{1,}", "{,2}", "|", ".", ".*", "^", "$", r"\b", r"\B", r"\w", r"\d+"),
    *(r"\s*", r"\pL", r"\x70", r"\160", "[a-z]", "[^a]", "[Pp]", "[sſk]", "[]a]", "[[:alpha:]]", "(?i)", "(?-i)"),
    *(r"\Q\E", "(?s)", "(seal|)", "(?:valve)?", r"\A", r"\z", "(?-m)"),
]


def random_line(rng):
    return " ".join(rng.choices(WORDS, k=rng.randint(0, 4)))


def random_pattern(rng, lines, depth=0):
    line = rng.choice(lines)
    start = rng.randint(0, len(line) // 2)
    text = line[start : start + rng.randint(1, 14)] or "seal"
    text = text.swapcase() if rng.random() < 0.15 else text
    pieces = [globs.literal(each) for each in text]
    if rng.random() < 0.1:
        pieces[:3] = [rf"\Q{text[:3]}\E"]
    for _ in range(rng.randint(0, 2)):
        at = rng.randint(0, len(pieces))
        pieces[at : at + rng.randint(0, 1)] = [rng.choice(NOISE)]
    if depth < 2 and rng.random() < 0.3:
        at, other = rng.randint(0, len(pieces)), random_pattern(rng, lines, depth + 1)
        opening, repeat = rng.choice(["(", "(?:", "(?i:"]), rng.choice(["", "", "?", "+", "*"])
        pieces[at:] = [f"{opening}{''.join(pieces[at:])}|{other}){repeat}"]
    return "".join(pieces)
