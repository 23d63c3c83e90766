"""Generated documents for the benchmarks. A document depends on its number alone, so every run has the same ones.

The words are made up, and occur as unevenly as a language's do. Among them are ids, dates and tables of numbers.
"""

import random
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

ACLS = 200
PER_FOLDER = 50
EVERY_TEAM = "managers"  # the group that is in every ACL
COMMON_WORD = "pressure"  # in most documents

_FREQUENT = "the of and to in is for with on that by as be are this or at from shall not each supplier order"
_TECHNICAL = f"valve pump lot test {COMMON_WORD} batch report limit steel approved inspection delivery"
_ONSETS = ",,b,c,d,f,g,h,j,k,l,m,n,p,qu,r,s,t,v,w,z,br,ch,cl,cr,dr,fl,gr,pl,pr,sh,sp,st,th,tr"
_VOWELS = "a,e,i,o,u,a,e,i,o,e,ai,ea,ou,io,y,ä"
_CODAS = ",,,,n,r,s,t,l,m,d,x,ng,nt,st,ck"


@cache
def _vocabulary() -> tuple[Any, Any]:
    """The words, and for each the share of all text that it and the more frequent ones make up."""
    rng = random.Random(0)
    sounds = [each.split(",") for each in (_ONSETS, _VOWELS, _CODAS)]
    made_up = ("".join(rng.choice(each) for each in sounds * rng.choice([1, 2, 2, 3])) for _ in range(60_000))
    words = list(dict.fromkeys([*_FREQUENT.split(), *_TECHNICAL.split(), *made_up]))
    shares = np.cumsum(1 / np.arange(1, len(words) + 1))
    return np.array(words, dtype=object), shares / shares[-1]


def team(number: int) -> str:
    """The group that may read a document."""
    return f"team{number // PER_FOLDER % ACLS:03}"


def path(number: int) -> str:
    """Each team has a folder of folders, and more documents make more of those."""
    return f"{_team_folder(number)}/batch{number // PER_FOLDER // ACLS:03}/report {number:07}.md"


def _team_folder(number: int) -> str:
    return f"area{number // PER_FOLDER % ACLS // 10:02}/{team(number)}"


def serial(number: int) -> str:
    """A string that this document alone holds, though all others hold one like it."""
    return f"SN-{number * 2_654_435_761 % 10**10:010}"


def text(number: int, size: int = 4500, revision: int = 0) -> str:
    """About `size` bytes on average: between half of that and half as much again."""
    words, shares = _vocabulary()
    rng = np.random.default_rng([number, revision])
    wanted = size * rng.uniform(0.5, 1.5)
    chosen = words[np.searchsorted(shares, rng.random(int(wanted / 7.65) + 4))].tolist()
    lines = [f"# {' '.join(chosen[:4]).capitalize()}", "", f"Serial {serial(number)}, revision {revision}.", ""]
    lines += (f"{' '.join(chosen[start : start + 16]).capitalize()}." for start in range(4, len(chosen), 16))
    lines += (
        f"| Lot {n % 10**5} | 20{n % 30:02}-{n % 12 + 1:02}-{n % 28 + 1:02} | {n // 10**5 / 100} kg |"
        for n in rng.integers(10**9, size=int(wanted / 900)).tolist()
    )
    return "\n".join(lines) + "\n"


def write(folder: Path, count: int, size: int = 4500) -> None:
    for number in range(count):
        file = folder / path(number)
        if number % PER_FOLDER == 0:
            file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(text(number, size), encoding="utf-8")


def folder_source(folder: Path, source_id: str = "files") -> dict[str, Any]:
    """The config of a source for what `write` made, with an ACL for each team."""
    rules = [
        {"match": f"{_team_folder(number)}/**", "readers": [f"group:{team(number)}", f"group:{EVERY_TEAM}"]}
        for number in range(0, ACLS * PER_FOLDER, PER_FOLDER)
    ]
    return {"id": source_id, "type": "folder", "path": str(folder), "readers": [f"group:{EVERY_TEAM}"], "rules": rules}
