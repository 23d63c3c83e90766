"""A number as a spreadsheet displays it under a format code, with a point as the decimal sign."""

import calendar
import functools
import math
import operator
import re
from collections.abc import Callable
from dataclasses import dataclass
from datetime import date, timedelta
from decimal import ROUND_HALF_UP, Context, Decimal
from fractions import Fraction

from mirror.render.markdown.markers import without_markers

_TOKEN = re.compile(
    r'"[^"]*"?|\\.|[_*].|\[[^\]]*\]|general|am/pm|a/p|e[+-]|y+|m+|d+|h+|s+(?:\.0+)?|.', re.IGNORECASE | re.DOTALL
)
_CONDITION = re.compile(r"\[(<=|>=|<>|<|>|=) *(-?\d+(?:\.\d+)?)\]")
_ELAPSED = re.compile(r"\[(h+|m+|s+)\]")
_COMPARE: dict[str, Callable[[float, float], bool]] = {
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
    "=": operator.eq,
    "<>": operator.ne,
}
_ONE_NUMBER = re.compile(r"[^\d.,]*([.,]?\d(?:[\d.,' ]{0,40}\d)?)\D*", re.ASCII)
_SCIENTIFIC = re.compile(r"\d+(?:\.\d+)?[eE][-+]?\d+")
TWO_READINGS = re.compile(r"[1-9]\d{0,2}[.,]\d{3}")
_UNSIGNED = re.compile(r"(?!.*\b(?:CR|DR|Cr|Dr)\b)(?=.*[1-9])[^-−–(▼▽△▲↓]+")
_PADDING = {"0": "0", "#": "", "?": ""}
_EXACT = Context(prec=700, rounding=ROUND_HALF_UP)
_LAST_DAY = 2_958_465


@dataclass(frozen=True)
class _Section:
    """`codes[i]` is "" where `texts[i]` is literal."""

    codes: tuple[str, ...]
    texts: tuple[str, ...]
    condition: tuple[str, float] | None
    is_time: bool
    colour: str

    @property
    def wording(self) -> set[str]:
        return {sign for code, text in zip(self.codes, self.texts, strict=True) if not code for sign in text.strip()}


@functools.lru_cache(maxsize=1024)
def _sections(code: str) -> list[_Section]:
    parts: list[list[str]] = [[]]
    for token in _TOKEN.findall(code):
        if token == ";":
            parts.append([])
        else:
            parts[-1].append(token)
    return [_section(part) for part in parts]


def _section(tokens: list[str]) -> _Section:
    pairs, condition, colour = [], None, ""
    for token in tokens:
        lower = token.lower()
        if match := _CONDITION.fullmatch(token):
            condition = match[1], float(match[2])
        elif token[0] in '"\\':
            pairs.append(("", token[1:].removesuffix('"') if token[0] == '"' else token[1:]))
        elif token.startswith("[$"):
            pairs.append(("", token[2:-1].split("-")[0]))
        elif token[0] in "_*" or (token[0] == "[" and not _ELAPSED.fullmatch(lower)):
            colour += lower if token[0] == "[" else ""  # spacing and colour are not shown
        elif len(token) > 1 or lower in "ymdhs0#?.,%/@":
            pairs.append((lower, token))
        else:
            pairs.append(("", token))
    codes = tuple(code for code, _ in pairs)
    letters = [code for code in codes if _is_time_code(code)]
    if "0" in codes and ("", ":") not in pairs and all(len(code) == 1 for code in letters):
        codes = tuple("" if code in letters else code for code in codes)  # 0.00 USD has no seconds and days
    return _Section(codes, tuple(text for _, text in pairs), condition, any(map(_is_time_code, codes)), colour)


def _is_time_code(code: str) -> bool:
    return code[:1] in ("y", "m", "d", "h", "s", "[")


def general(value: float) -> str:
    return str(value) if isinstance(value, int) else f"{value:.15g}".upper()


def displayed(value: float, code: str, *, from_1904: bool = False) -> str:
    """Empty if the format shows nothing. A date that is not written as in ISO 8601 has that form added."""
    if code in ("General", "@", "") or not math.isfinite(value):
        return general(value)
    section, signed = _choose(_sections(code), value)
    if section.is_time:
        return _time(value, section, from_1904) if 0 <= value <= _LAST_DAY else general(value)
    text = _number(abs(value), section).strip()
    return f"-{text}" if signed and value < 0 and re.search("[1-9]", text) else text


@functools.lru_cache(maxsize=1024)
def _precision(section: _Section) -> tuple[int, int]:
    """The decimal places of the stored value that it shows, and how often it divides that by a thousand."""
    codes = section.codes
    slots = [at for at, code in enumerate(codes) if code in _PADDING]
    if section.is_time or not slots or not {"general", "/", "e+", "e-"}.isdisjoint(codes):
        return 15, 0
    point = codes.index(".") if "." in codes else len(codes)
    last_whole = max((at for at in slots if at < point), default=slots[0])
    thousands = codes[last_whole:].count(",")
    return sum(at > point for at in slots) + 2 * codes.count("%") - 3 * thousands, thousands


def apparent_value(value: float, code: str) -> float:
    """What a reader would take the displayed number for."""
    if code == "General" or not math.isfinite(value):
        return value
    section = _choose(_sections(code), value)[0]
    if not {"e+", "e-"}.isdisjoint(section.codes) and (shown := _SCIENTIFIC.search(displayed(value, code))):
        return math.copysign(float(shown[0]), value)
    places, thousands = _precision(section)
    return float(round(value, places) / 1000**thousands)


def apparent_value_of_text(shown: str, value: float) -> float:
    """The same, for formats that save the displayed text, in the author's locale. `1.500` passes for 1.5."""
    if _SCIENTIFIC.fullmatch(plain := (shown := without_markers(shown)).lstrip("-").replace(",", ".")):
        return math.copysign(float(plain), value)
    if not (match := _ONE_NUMBER.fullmatch(shown)):
        return value
    digits = re.sub(r"[^\d.,]", "", match[1])
    whole = float(re.sub(r"\D", "", digits))
    with_decimals = whole / 10 ** len(re.sub(r"^\d*$|.*[.,]", "", digits))
    readings = [whole, with_decimals]
    if TWO_READINGS.fullmatch(digits):
        readings = [with_decimals if "." in digits else whole]
    signed = (math.copysign(each, value) / (100 if "%" in shown else 1) for each in readings)
    return min(signed, key=lambda each: abs(each - value))


def with_sign(shown: str, stored: str) -> str:
    """For formats that save a cell's displayed text, in which only the colour may show that it is negative."""
    return f"-{shown}" if stored.startswith("-") and _UNSIGNED.fullmatch(without_markers(shown)) else shown


def displayed_text(text: str, code: str) -> str:
    """With the wording that a format such as `"Lot "@` puts around it."""
    if "@" not in code or not text or "@" not in (section := _sections(code)[-1]).codes:
        return text
    return "".join(text if code == "@" else own for code, own in zip(section.codes, section.texts, strict=True)).strip()


def _choose(sections: list[_Section], value: float) -> tuple[_Section, bool]:
    """The section for this value, and whether the minus sign is ours to add."""
    if any(section.condition for section in sections):
        for section in sections:
            if section.condition is None or _COMPARE[section.condition[0]](value, section.condition[1]):
                return section, not {"-", "("} & set(section.texts[:2])
        return _sections("General")[0], True
    numeric = [section for section in sections[:3] if "@" not in section.codes] or _sections("General")
    if value < 0 and len(numeric) > 1:
        positive, negative = numeric[:2]
        only_by_colour = negative.colour != positive.colour and negative.wording <= positive.wording - {"-", "("}
        return negative, only_by_colour
    return numeric[2] if value == 0 and len(numeric) > 2 else numeric[0], True


def _rounded(value: Decimal, places: int) -> tuple[str, str]:
    whole, _, part = f"{_EXACT.quantize(value, Decimal(1).scaleb(-places)):f}".partition(".")
    return whole.lstrip("0"), part


def _number(value: float, section: _Section) -> str:
    codes, out = section.codes, list(section.texts)
    slots = [at for at, code in enumerate(codes) if code in _PADDING]
    if "general" in codes or not slots:
        return "".join(general(value) if code == "general" else text for code, text in zip(codes, out, strict=True))
    if "/" in codes and codes.index("/") - 1 in slots and codes[-1] != "/":
        bar = codes.index("/")
        if codes[bar + 1] in ("?", "#") or out[bar + 1] in tuple("123456789") or len(slots) <= 4:
            return _fraction(value, section, bar)
    number = Decimal(general(value)).scaleb(2 * codes.count("%"))
    power_at = next((at for at, code in enumerate(codes) if code in ("e+", "e-")), len(codes))
    point = codes.index(".") if "." in codes else power_at
    before, after = [at for at in slots if at < point], [at for at in slots if point < at < power_at]
    grouped = False
    for at in (at for at, code in enumerate(codes) if code == "," and at > slots[0]):
        out[at] = ""
        if before and at < before[-1]:
            grouped = True
        else:
            number = number.scaleb(-3)
    if power_at < len(codes):
        step = len(before) if len(before) > 1 and codes[before[0]] == "#" else 1
        power = Context(len(after) + step, ROUND_HALF_UP).plus(number).adjusted() if number else 0
        power = power // step * step if step > 1 else power - max(0, len(before) - 1)
        number = number.scaleb(-power)
        out[power_at] = "E-" if power < 0 else "E+" if codes[power_at] == "e+" else "E"
        _fill(out, codes, [at for at in slots if at > power_at], str(abs(power)))
    whole, part = _rounded(number, len(after))
    if grouped:
        whole = whole.zfill(sum(codes[at] == "0" for at in before))
        for at in before:
            out[at] = ""
        out[before[0]] = re.sub(r"(?<=\d)(?=(?:\d{3})+$)", ",", whole)
    elif before:
        _fill(out, codes, before, whole)
    elif point < len(out):
        out[point] = whole + out[point]
    part = part.rstrip("0")
    for index, at in enumerate(after):
        out[at] = part[index : index + 1] or _PADDING[codes[at]]
    return "".join(out)


def _fill(out: list[str], codes: tuple[str, ...], slots: list[int], digits: str) -> None:
    """From the right; the first slot takes all that is left."""
    for at in reversed(slots):
        taken = digits if at == slots[0] else digits[-1:]
        out[at], digits = taken or _PADDING[codes[at]], digits[:-1]


def _fraction(value: float, section: _Section, bar: int) -> str:
    head, tail = "".join(section.texts[:bar]), "".join(section.texts[bar + 1 :])
    below = re.split(r"[^0-9#?]", tail)[0]
    whole = int(value) if re.search(r"[0#?] +[0#?]+$", head) else 0
    if below.isdecimal() and int(below):
        top, bottom = round((value - whole) * int(below)), int(below)
    else:
        top, bottom = Fraction(value - whole).limit_denominator(10 ** max(1, len(below)) - 1).as_integer_ratio()
    text = str(whole + top // bottom) if top in (0, bottom) else f"{whole or ''} {top}/{bottom}".strip()
    return re.split("[0#?]", head)[0] + text + tail[len(below) :]


def _time(value: float, section: _Section, from_1904: bool) -> str:
    codes = section.codes
    places = max(len(code.partition(".")[2]) for code in codes)
    total, fraction = divmod(round(value * 86400 * 10**places), 10**places)
    days, seconds = divmod(total, 86400)
    # The 1900 system counts a 29 February that never was.
    day = (date(1904, 1, 1) if from_1904 else date(1899, 12, 31 if days < 60 else 30)) + timedelta(days)
    hour, twelve = seconds // 3600, "am/pm" in codes or "a/p" in codes
    units = [(at, code.lstrip("[")[0]) for at, code in enumerate(codes) if _is_time_code(code)]
    out, shown = list(section.texts), set()
    for index, (at, unit) in enumerate(units):
        code = codes[at].partition(".")[0]
        beside = (units[index - 1][1] if index else "", units[index + 1][1] if index + 1 < len(units) else "")
        if code[0] == "[":
            out[at] = str(total // {"h": 3600, "m": 60, "s": 1}[unit]).zfill(len(code) - 2)
        elif unit == "m" and len(code) <= 2 and (beside[0] == "h" or beside[1] == "s"):
            out[at] = str(seconds // 60 % 60).zfill(len(code))
        elif unit == "h":
            out[at] = str((hour % 12 or 12) if twelve else hour).zfill(min(2, len(code)))
        elif unit == "s":
            out[at] = str(seconds % 60).zfill(min(2, len(code))) + (f".{fraction:0{places}}" if places else "")
        else:
            shown.add(unit)
            out[at] = _date_part(day, code)
    for at, code in enumerate(codes):
        if code in ("am/pm", "a/p"):
            out[at] = out[at].split("/")[hour >= 12]
    text = "".join(out).strip()
    return f"{text} ({day})" if len(shown) > 1 and str(day) not in text else text


def _date_part(day: date, code: str) -> str:
    if code[0] == "y":
        return str(day.year) if len(code) > 2 else f"{day.year % 100:02}"
    if len(code) <= 2:
        return str(day.month if code[0] == "m" else day.day).zfill(len(code))
    name = calendar.month_name[day.month] if code[0] == "m" else calendar.day_name[day.weekday()]
    return name[:3] if len(code) == 3 else name[0] if code == "mmmmm" else name
