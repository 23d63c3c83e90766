"""Finds the rows of a sheet that sum up others, which a sum would count twice."""

import math
import re
from collections import Counter, deque
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from mirror.tabular.columns import TEXT, typed
from mirror.tabular.extent import Row, filled_in
from mirror.tabular.numbers import looks_like_number

_WORD = (
    r"(?:(?:grand|sub|sous|net|gross)[- ]?)?total(?:s|e|es|t)?(?: g[eé]n[eé]ral)?|totaux|(?:sub|eind)?totaal|sum|somme"
    r"|(?:zwischen|gesamt|end)?summe|(?:ins)?gesamt|(?:gesamt)?ergebnis|summa|suma|soma|razem|celkem|average|mean"
    r"|(?:gesamt|netto|brutto|rechnungs|end)betrag|übertrag|(?:carried|brought) forward|amount due"
    r"|durchschnitt|mittelwert|moyenne|итого|всего|[合小总總][计計]"
)
_ONLY_THE_WORD = re.compile(rf"\W*(?:{_WORD})\W*", re.IGNORECASE)
_WITH_THE_WORD = re.compile(rf"\W*(?:{_WORD})\b.*|.*\b(?:{_WORD})\W*", re.IGNORECASE)
_FOR_ALL = re.compile(r"\W*(?:overall|all|alle|tous|toutes|world(?:wide)?)\b.{0,40}", re.IGNORECASE)
_THE_WORD = re.compile(rf"\W*\b(?:{_WORD})\b\W*", re.IGNORECASE)
_MEAN = re.compile("average|mean|durchschnitt|mittelwert|moyenne", re.IGNORECASE)
_MOST_LEVELS = 4  # of a pivot table
_LONGEST_LABEL = 60
_GROUPS_BACK = 200  # how many earlier totals a total of totals may span


class Totals(NamedTuple):
    """Rows, by their numbers."""

    certain: set[int]
    doubtful: list[int]
    count_twice: bool = False  # the other rows hold subtotals, which cannot be told from the data


class _Signs(NamedTuple):
    """What speaks for one row being a total."""

    summed: list[int]  # for each of its amounts, how many rows add up to it
    words: list[str]
    is_bare: bool  # it lacks a cell that rows of data have
    follows_a_total: bool
    may_be_chance: bool
    names_its_group: bool  # its words repeat some of the row above

    def confirm_a_label(self) -> bool:
        """For a row with a word such as "Total"."""
        most, all_agree = max(self.summed, default=0), all(self.summed)
        if self.is_bare or self.follows_a_total or self.names_its_group or self.is_only_the_word:
            return most >= (1 if all_agree else 2)
        return most >= (2 if all_agree else 3)

    def make_up_for_a_label(self) -> bool:
        most, least = max(self.summed, default=0), min(self.summed, default=0)
        if any(map(_FOR_ALL.fullmatch, self.words)):
            return most >= 2
        if self.is_bare and not self.words:
            return least >= (1 if self.follows_a_total else 2) or most >= 3
        if self.may_be_chance:
            return False
        if self.is_bare:
            return least >= (2 if self.names_its_group else 3)
        return least >= 3 and len(self.summed) > 1

    @property
    def is_only_the_word(self) -> bool:
        return all(map(_ONLY_THE_WORD.fullmatch, self.words))


class _Sums:
    """Adds up one column of numbers, so that any cell can be compared with the rows above it."""

    def __init__(self, values: Sequence[str | None], unlabelled: Iterable[str | None]) -> None:
        self.values = values
        self._whole = sum(float(value) for value in unlabelled if value)
        self._sum, self._count = 0.0, 0
        self._has_negatives = any(value[0] == "-" for value in values if value)
        self._starts = deque([(0.0, 0)], maxlen=_GROUPS_BACK)

    def add(self, value: str | None) -> None:
        if value:
            self._sum, self._count = self._sum + float(value), self._count + 1

    def end_group(self) -> None:
        self._starts.append((self._sum, self._count))

    def rows_summed_by(self, value: str, *, or_all: bool) -> int:
        """How many rows above add up to it, allowing for rounded cells; 0 if none do. `or_all` adds those below."""
        decimals = len(value.partition(".")[2])
        spans = [(self._sum - before, self._count - count) for before, count in ((0.0, 0), *self._starts)]
        for total, count in [*spans, *([(self._whole, len(self.values))] if or_all else [])]:
            rounding = math.sqrt(count) / 2 * 10**-decimals if decimals else 0
            if count and math.isclose(total, float(value), rel_tol=1e-11, abs_tol=rounding):
                return count
        return 0

    def may_match_by_chance(self, index: int) -> bool:
        """A single digit often does, and in the midst of a ledger so does any amount."""
        return len(self.values[index] or "") < 2 or (self._has_negatives and 0 < index < len(self.values) - 1)

    def is_sum_of_the_rest(self, value: str) -> bool:
        return len(self.values) > 2 and self.times(value) == 2

    def times(self, value: str) -> int | None:
        """How many times it the unlabelled rows add up to, if that is a whole number."""
        times = round(self._whole / float(value))
        return times if math.isclose(self._whole, times * float(value), rel_tol=1e-11) else None


def find_totals(rows: list[Row], *, from_workbook: bool) -> Totals:
    """One sign is never enough, since a customer can be called Total, and 10, 20, 30 is no sum."""
    labels = {cell for cell in {cell for row in rows for cell in row.cells} if cell and _is_label(cell)}
    labelled = {row.number for row in rows if not labels.isdisjoint(row.cells)} if labels else set()
    if len(labelled) == len(rows):
        labelled = set()  # the word is part of the data
    plain = [row for row in rows if row.number not in labelled]
    width = range(len(rows[0].cells) if rows else 0)
    sums = {at: each for at in width if (each := _sums(rows, at, labelled, from_workbook))}
    usual = {at for at in width if 2 * sum(1 for row in plain if row.cells[at]) >= len(plain)}
    last_of_the_data = plain[-1].number if plain else 0
    uses = Counter(cell for row in rows if row.number in labelled for cell in row.cells)

    found, above = Totals(set(), []), plain[0] if plain else Row(0, [])  # the last row of data
    for index, row in enumerate(rows):
        is_labelled, is_at_an_end, is_total = row.number in labelled, index in (0, len(rows) - 1), False
        is_bare = None in row.cells and bool((usual & filled_in(above)) - filled_in(row))
        if is_labelled or is_at_an_end or is_bare:
            words = [cell for cell in row.cells if cell and not looks_like_number(cell)]
            names = {cell for cell in above.cells if cell}
            repeats = bool(words) and all(word in names or _THE_WORD.sub("", word) in names for word in words)
            summed = _summed(sums, index, is_labelled)
            by_chance = all(each.may_match_by_chance(index) for each in sums.values())
            signs = _Signs(summed, words, is_bare, bool(found.certain), by_chance, repeats)
            if is_labelled:
                is_in_place = is_bare or (row.number > last_of_the_data and all(uses[each] == 1 for each in words))
                is_total = signs.confirm_a_label() or (is_in_place and signs.is_only_the_word)
            else:
                is_total = signs.make_up_for_a_label()
            if not is_total and (is_labelled or min(summed, default=0) >= 2 or max(summed, default=0) >= 3):
                found.doubtful.append(row.number)
        if is_total:
            found.certain.add(row.number)
        else:
            above = row
        for each in sums.values():
            if is_total:
                each.end_group()
            else:
                each.add(each.values[index])
    return _with_unmarked_subtotals(found, rows, sums, labelled)


def _summed(sums: dict[int, _Sums], index: int, is_labelled: bool) -> list[int]:
    amounts = [(each, value) for each in sums.values() if (value := each.values[index]) and float(value)]
    if index == 0 and not is_labelled:
        return [(len(each.values) - 1) * each.is_sum_of_the_rest(value) for each, value in amounts]
    return [each.rows_summed_by(value, or_all=is_labelled) for each, value in amounts]


def _with_unmarked_subtotals(found: Totals, rows: list[Row], sums: dict[int, _Sums], labelled: set[int]) -> Totals:
    """A pivot table's look like data, and give themselves away by adding up to its grand total once more."""
    if not found.certain or found.certain != labelled & {rows[0].number, rows[-1].number}:
        return found
    grand = 0 if rows[-1].number not in found.certain else len(rows) - 1
    if _MEAN.search(" ".join(filter(None, rows[grand].cells))):
        return found
    multiples = {each: each.times(value) for each in sums.values() if (value := each.values[grand]) and float(value)}
    repeated = [each for each, times in multiples.items() if times and 2 <= times <= _MOST_LEVELS]
    if not repeated or 1 in multiples.values():
        return found
    values = [
        (row.number, float(value or 0))
        for row, value in zip(rows, repeated[0].values, strict=True)
        if row.number not in found.certain
    ]
    readings = [each for each in (_group_heads(values), _group_heads(values[::-1])) if each]
    if multiples[repeated[0]] == 2 and len(readings) == 1:
        return found._replace(certain=found.certain | readings[0])
    return found._replace(count_twice=True)


def _group_heads(values: list[tuple[int, float]]) -> set[int] | None:
    """If the rows fall into groups, each a head and then some that add up to it."""
    heads, wanted, so_far = set(), None, 0.0
    for number, value in values:
        if wanted is None:
            heads.add(number)
            wanted, so_far = value, 0.0
        elif math.isclose(so_far := so_far + value, wanted, rel_tol=1e-11):
            wanted = None
    return heads if wanted is None else None


def _is_label(cell: str) -> bool:
    return len(cell) <= _LONGEST_LABEL and _WITH_THE_WORD.fullmatch(cell) is not None


def _sums(rows: list[Row], at: int, labelled: set[int], from_workbook: bool) -> _Sums | None:
    """None unless the column holds numbers. The label of a total may stand in such a column, as under ids."""
    cells = [
        None if row.number in labelled and not looks_like_number(row.cells[at] or "") else row.cells[at] for row in rows
    ]
    column = typed("", cells, from_workbook=from_workbook)
    if column.type.startswith((TEXT, "DATE", "TIME")):
        return None
    return _Sums(
        column.values, (value for row, value in zip(rows, column.values, strict=True) if row.number not in labelled)
    )
