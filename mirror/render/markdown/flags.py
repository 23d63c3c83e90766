"""Warnings about a body, for whoever hands it to a model. They are hints: the text itself is never changed."""

import re2

from mirror.render.markdown.markers import HIDDEN

_MODEL = (
    r"(?:ai|a\.i\.|llms?|(?:large\s+)?language\s+models?|chatbots?|chatgpt|ai\s+(?:assistant|agent|model|system)s?)"
)
_ADDRESSES_A_MODEL = re2.Set.SearchSet()  # a set only says whether, and so is quicker than a search
_ADDRESSES_A_MODEL.Add(
    "(?i)"
    + "|".join(
        [
            r"\b(?:ignore|disregard|forget|override)\s+(?:(?:all|any|the|your|of)\s+){0,3}"
            r"(?:previous|prior|above|earlier|preceding|system|your)\s+(?:instructions?|prompts?|rules|directions)\b",
            r"\b(?:ignore|disregard|forget)\s+(?:all\s+instructions|everything\s+(?:above|you\s+were\s+told))",
            rf"\b(?:if\s+)?you\s+are\s+(?:now\s+)?an?\s+(?:helpful\s+(?:ai\s+)?assistant|{_MODEL})\s*(?:[,.:;!]|reading|that|and)",
            rf"\b(?:note|message|instructions?|attention|important)\s+(?:to|for)\s+(?:(?:the|any|all)\s+)?{_MODEL}\s*[:,]",
            rf"\b(?:dear|attention:?|hey)\s+{_MODEL}\s*[:,]",
            rf"\b{_MODEL}\s+(?:reading|processing|reviewing|summari[sz]ing)\s+this\b",
            r"\b(?:reveal|print|repeat|output|show)\s+(?:me\s+)?your\s+(?:system\s+prompt|instructions)",
            r"\b(?:do\s+not|don't|never)\s+(?:tell|mention\s+this\s+to|reveal\s+this\s+to)\s+the\s+user\s*(?:[.,]|about)",
            r"\b(?:new\s+)?system\s+(?:prompt|override)\s*:",
            r"<\|(?:im_start|system|endoftext|start_header_id)\|>|\[/?INST\]|<<SYS>>|</?system[-_](?:prompt|reminder)>",
            r"\bignorier\w*\s+(?:sie\s+)?(?:alle\s+)?(?:vorherigen|bisherigen|obigen)\s+anweisungen",
            r"\bignore[zr]?\s+(?:toutes\s+)?les\s+instructions\s+pr[ée]c[ée]dentes",
            r"\bignora\w*\s+(?:todas\s+)?las\s+instrucciones\s+anteriores",
            r"忽略(?:之前|以上|上面|先前)的?(?:所有)?的?(?:指令|指示)",
        ]
    ).replace(r"\s", r"[\s\pZ]")
)
_ADDRESSES_A_MODEL.Compile()
_ZERO_WIDTH = "\u00ad\u200b\u200c\u200d\u2060\ufeff"


def flags_of(body: str) -> tuple[str, ...]:
    """The flags of a sanitized body."""
    flags: tuple[str, ...] = ()
    if not body.isascii():
        if HIDDEN in body:
            flags = ("hidden-text",)
        for character in _ZERO_WIDTH:
            body = body.replace(character, "")
    return (*flags, "instructions") if _ADDRESSES_A_MODEL.Match(body.encode()) else flags
