"""Passwords and keys as documents hold them, where the scanner's rules for source code miss them or take too much."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from mirror.masking.secret import Secret

VERSION = 2  # raise it when more is found, so that sync scans the mirrored documents again


class _Pattern(NamedTuple):
    kind: str
    hint: str  # text that this does not match, in any letter case, is not searched
    expression: re.Pattern[str]  # the group that matched is the secret


_END = r"\s\"'`<>⟦"  # what ends a value that has no quotes
_QUOTED = r"""\{((?:[^}\n]|\}\}){1,200})\}|"([^"\n]{1,200})"(?=[;\s"]|$)|'([^'\n]{1,200})'"""
_PASSWORD = r"(?:password|passwd|pwd)"
_OTHER_KEY = r"(?:server|data source|host|driver|dsn|database|initial catalog|user id|uid|user(?:name)?|dbname)"
_DATABASE = r"(?:postgres|mysql|mariadb|mssql|mongodb|redis|amqp)"
# A password may hold blanks, but a sentence is none. The more words, the surer it must be that the string goes on.
_WORD = rf"[^{_END};|]{{1,128}}+"
_WORDS = (
    rf"[^{_END};]{{1,128}}+(?:(?: {_WORD}){{1,3}}(?=;)|(?: {_WORD}){{4,7}}(?=; *(?:[|<\n]|\Z))"
    rf"""|(?: {_WORD}){{4,30}}(?=;\s{{0,40}}(?:\w[\w ]{{0,30}}=|["'`])))"""
)
_AWS_SECRET = r"((?<![\w/+])(?![0-9a-f]{40})[A-Za-z0-9/+]{40})(?![\w/+=])"

# Repeats are bounded wherever a match can start again within them. One slow search would hold up the whole cycle.
_PATTERNS = (
    # The last @ before the host ends the password, since people do not escape one.
    _Pattern(
        "url-password",
        r"://\S*:\S*@",
        re.compile(rf"://[^{_END}/:?#\[]{{0,128}}:(?!\d+[?#,;])([^{_END}/]{{1,256}})@[\w\[]"),
    ),
    # That spares `host:80,ines@acme.example`. But a mail address has no port or path, and follows no database's host.
    _Pattern(
        "url-password",
        r"://\S*:\d+[?#,;]\S*@",
        re.compile(
            rf"://[\w%+-]{{0,128}}:(?:(\d+[?#][^{_END}/=]{{0,256}})@\w"
            rf"|(\d+[,;][^{_END}/=]{{0,256}})@[\w.-]{{1,256}}(?::\d|/))"
            rf"|\b{_DATABASE}[\w+]{{0,32}}://[\w.%+-]{{0,128}}:(\d+[#,;][^{_END}/=]{{0,256}})@\w"
        ),
    ),
    # On the web, a slash ends the host. A database's address has no @ in its path.
    _Pattern(
        "url-password",
        r"://\S*:\S*/\S*@",
        re.compile(rf"\b{_DATABASE}[\w+]{{0,32}}://\w{{0,128}}:(?!\d+/)([^{_END}@/]{{0,64}}/[^{_END}@]{{0,64}})@\w"),
    ),
    _Pattern("url-password", "jdbc:oracle", re.compile(rf"jdbc:oracle:\w+:\w+/([^{_END}@]{{1,128}})@")),
    _Pattern("url-password", "(password|passwd|pwd)=", re.compile(rf"(?i)[?&]{_PASSWORD}=([^{_END}&#)|]+)")),
    _Pattern(
        "connection-password",
        "(password|passwd|pwd) ?=",
        re.compile(
            rf"(?i)\b{_OTHER_KEY} ?=(?:[^\n]|(?<=;)\n){{0,300}}?;\s{{0,40}}{_PASSWORD} ?= ?"
            rf"(?:{_QUOTED}|({_WORDS}|[^{_END};][^\s;\"⟦|]{{0,128}}(?=;)|[^{_END};]+))"
        ),
    ),
    _Pattern(
        "connection-password",
        "(password|passwd|pwd) ?=",
        re.compile(
            rf"(?i)\b{_PASSWORD} ?= ?(?:{_QUOTED}|([^{_END};]{{1,128}}|(?<=d=){_WORDS}(?=; *{_OTHER_KEY} ?=)))"
            rf"(?=;[^\n]{{0,300}}?\b{_OTHER_KEY} ?=)"
        ),
    ),
    _Pattern(
        "connection-password",
        "password=",
        re.compile(
            rf"\b(?:host|dbname|user)=[^\s,]{{1,256}} (?:\w{{1,64}}=[^\s,]{{1,256}} ){{0,8}}"
            rf"password=(?:'([^'\n]+)'|([^{_END}]+))"
        ),
    ),
    _Pattern(
        "password-variable",
        "password=|passwd=",
        re.compile(rf"""PASS(?:WOR|W)D=(?:"([^"\n]{{1,200}})"|'([^'\n]{{1,200}})'|([^{_END};]+))"""),
    ),
    # Other spellings occur in programs too, so the value must end its line and hold a digit, and be no call.
    _Pattern(
        "password-variable",
        "[._](password|passwd) ?=",
        re.compile(r"""(?im)\w[._]pass(?:wor|w)d ?= ?(["']?)((?=[^\s"']{0,127}\d)[^\s"'()\[\]<>⟦,]{6,128})\1[ ;]*$"""),
    ),
    _Pattern(
        "azure-access-key",
        "accountkey=|accesskey=|;secret=",
        re.compile(r"(?:AccountKey|SharedAccessKey|;Secret)=([A-Za-z0-9+/]{32,}={0,2})"),
    ),
    _Pattern("azure-sas-signature", "sig=", re.compile(r"[?&;]sig=([\w%+/-]{40,}=?)")),
    _Pattern("entra-client-secret", "q~", re.compile(r"(?<![\w~.-])([\w~.-]{3}\dQ~[\w~.-]{31,34})(?![\w~-])")),
    _Pattern("aws-access-token", "akia", re.compile(r"\b(AKIA[A-Z2-7]{16})\b(?<!EXAMPLE)")),
    _Pattern("aws-secret-access-key", "akia", re.compile(rf"(?s)\bAKIA[A-Z2-7]{{16}}\b.{{1,100}}?{_AWS_SECRET}")),
    _Pattern(
        "aws-secret-access-key",
        "secret.?access.?key",
        re.compile(rf"(?i:secret[ _-]?access[ _-]?key)\W{{1,8}}{_AWS_SECRET}"),
    ),
    _Pattern(
        "oauth-secret",
        "client_secret|refresh_token",
        re.compile(r'"(?:client_secret|refresh_token)": ?"((?=[^"]*\d)[\w/+=.~-]{20,})"'),
    ),
    _Pattern(
        "authorization-header",
        "authorization:",
        re.compile(r"(?i)authorization: (?:bearer|basic|token) ((?=[\w/+=.~-]*[\d=])[\w/+=.~-]{15,}[\w=])"),
    ),
)
HINTS = (*(f"(?i){pattern.hint}" for pattern in _PATTERNS), "PRIVATE KEY|Private-Lines")

_LONGEST_STAND_IN = 100
_NAME_FOR_ONE = (
    r"(?:[a-z]+[_.-]){0,4}(?:my|your|the|db|user|admin|root|new|old|top)?"
    r"(?:pass(?:word|wd|phrase)?|pwd|secret|change_?me|redacted|your)(?:here)?(?:[_.-][a-z]*){0,4}"
)
_STAND_IN = re.compile(
    r"\d|\$(?-i:[A-Z_]+|[a-z_]+)|\$[{(].*|%\w+%|%\(?\w*\)?s|\{.*\}?|\[.*\]|@[a-z_]+|[*x.•…?#_-]+|.*EXAMPLE(?:KEY)?"
    rf"|\$?{_NAME_FOR_ONE}|(?:foo|bar),?|true|false|yes|no|none|null",
    re.IGNORECASE,
)

_KEY_BEGINS = re.compile(r"BEGIN[ A-Z0-9]{0,40}PRIVATE KEY(?: BLOCK)? ?-{4,5}|Private-Lines: \d+")
_KEY_ENDS = re.compile(r"-{4,5} ?(END|BEGIN) ")
_LONGEST_KEY = 20_000  # characters
_BASE64, _GAP = r"[A-Za-z0-9+/=]", r"""(?:[\s>"']|\\+[nr]|<br>)++"""
_KEY_LINES = re.compile(
    rf"(?<!\\){_BASE64}{{40,}}+(?:{_GAP}{_BASE64}{{16,}}+)*+"
    rf"(?:(?:{_GAP}{_BASE64}++){{1,2}}(?=(?:{_GAP})?(?:----|Private-MAC))|{_GAP}{_BASE64}++(?<==))?"
)


def find(text: str, hint: int) -> Iterator[Secret]:
    """What that one of `HINTS` points to."""
    return _matches(_PATTERNS[hint], text) if hint < len(_PATTERNS) else _private_keys(text)


def _matches(pattern: _Pattern, text: str) -> Iterator[Secret]:
    for match in pattern.expression.finditer(text):
        assert match.lastindex
        if len(value := match[match.lastindex]) > _LONGEST_STAND_IN or not _STAND_IN.fullmatch(value):
            yield Secret(*match.span(match.lastindex), pattern.kind)


def _private_keys(text: str) -> Iterator[Secret]:
    """Only the key's own lines, so that a page's footer in their midst, or prose about keys, stays."""
    for begin in _KEY_BEGINS.finditer(text):
        end = _KEY_ENDS.search(text, begin.end(), begin.end() + _LONGEST_KEY)
        if end and end[1] == "END":
            runs = list(_KEY_LINES.finditer(text, begin.end(), end.end()))
        else:  # it was cut short
            first = _KEY_LINES.search(text, begin.end(), end.start() if end else begin.end() + _LONGEST_KEY)
            runs = [first] if first and first.start() - begin.end() < 200 else []
        yield from (Secret(*run.span(), "private-key") for run in runs)
