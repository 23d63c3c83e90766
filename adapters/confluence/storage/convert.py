"""Walks the elements of a page. An element that is not known gives its contents, so no text is lost."""

import re
from collections.abc import Callable, Iterable, Iterator
from itertools import groupby
from xml.etree.ElementTree import Element

from adapters.confluence.storage import macros
from adapters.confluence.storage import markdown as md
from adapters.confluence.storage.markdown import Block
from adapters.confluence.storage.tables import Tables
from adapters.confluence.storage.xml import child, text_of

_MARKS = {"strong": "**", "b": "**", "em": "*", "i": "*", "s": "~~", "del": "~~", "strike": "~~"}
_BLOCKS = {"p", "div", "li", "dt", "dd", "ac:layout-cell", "ac:adf-content", "ac:adf-fallback"}
_SILENT = {
    "ac:adf-parameter",
    "ac:placeholder",
    "ac:parameter",
    "ac:adf-attribute",
    "ac:task-id",
    "ac:task-uuid",
    "ac:task-status",
}
_LIST = re.compile(r"- |\d+\. ")


class Converter:
    def __init__(self, name_of: Callable[[str], str], drop_macros: frozenset[str]) -> None:
        self._name_of = name_of
        self._drop_macros = drop_macros
        self._tables = Tables(self.blocks)

    def blocks(self, element: Element) -> str:
        return "\n\n".join(_paragraphs(self._contents(element)))

    def _line(self, element: Element | None) -> str:
        return "" if element is None else md.one_line(_run_on(self._contents(element)))

    def _contents(self, element: Element) -> list[str]:
        pieces = [(element.text or "").replace("\n", " ")]
        for each in element:
            pieces += self._element(each)
            pieces.append((each.tail or "").replace("\n", " "))
        return pieces

    def _element(self, element: Element) -> list[str]:
        tag = element.tag
        if tag in _BLOCKS:
            return [Block(self.blocks(element))]
        if tag in _SILENT:
            return []
        if mark := "~~" if "line-through" in element.get("style", "") and tag == "span" else _MARKS.get(tag):
            pieces = self._contents(element)
            return pieces if _has_block(pieces) else [md.wrapped("".join(pieces), mark)]
        known = self._known(element)
        return self._contents(element) if known is None else [known]

    def _known(self, element: Element) -> str | None:
        match element.tag:
            case "h1" | "h2" | "h3" | "h4" | "h5" | "h6":
                text = self._line(element)
                return Block(text and f"{'#' * int(element.tag[1])} {text}")
            case "br":
                return "\n"
            case "hr":
                return Block("---")
            case "sub" | "sup":
                return f"<{element.tag}>{self._line(element)}</{element.tag}>"
            case "code" | "tt":
                return md.code_span(_run_on(self._contents(element)).replace("\n", " "))
            case "pre":
                return md.fenced(self._verbatim(element))
            case "blockquote":
                return md.quoted(self.blocks(element))
            case "ul" | "ol" | "ac:task-list":
                return Block("\n".join(self._items(element)))
            case "table":
                return Block(self._tables.markdown(element))
            case "a":
                text, target = _run_on(self._contents(element)), element.get("href", "")
                if not target or text.strip() in ("", target):
                    return text if text.strip() else target
                return text.replace(text.strip(), md.link(md.one_line(text), target), 1)
            case "img":
                return "!" + md.link(md.one_line(element.get("alt", "")), element.get("src", ""))
            case "time":
                return element.get("datetime")
            case "ac:emoticon":
                return element.get("ac:emoji-fallback") or f":{element.get('ac:name', '')}:"
            case "ac:image":
                return self._image(element)
            case "ac:link":
                return self._link(element)
            case "ri:user":
                id = element.get("ri:account-id") or element.get("ri:userkey")
                return f"@{self._name_of(id) if id else element.get('ri:username', 'unknown')}"
            case "ac:structured-macro" | "ac:macro":
                name = md.one_line(element.get("ac:name", "")).lower()
                return (
                    f"[Macro left out: {name}]"
                    if name in self._drop_macros
                    else macros.macro(name, element, self.blocks)
                )
            case "ac:adf-extension":
                # It holds its content twice: as a node, and as a fallback.
                node = child(element, "ac:adf-node")
                return None if node is None else self._node(node, child(element, "ac:adf-fallback"))
            case "ac:adf-node":
                return self._node(element, None)
        return None

    def _verbatim(self, element: Element) -> str:
        parts = [element.text or ""]
        for each in element:
            parts += [
                self._verbatim(each) if ":" not in each.tag and each.tag != "br" else _run_on(self._element(each))
            ]
            parts.append(each.tail or "")
        return "".join(parts)

    def _items(self, element: Element) -> Iterator[str]:
        start = element.get("start", "")
        number = int(start[:9]) if start.isdecimal() else 1
        yield from _paragraphs([element.text or ""])
        for each in element:
            if each.tag not in ("li", "ac:task"):  # editors put a nested list beside its item as well as in it
                yield from (md.list_item("  ", text, 2) for text in _paragraphs(self._element(each)))
            else:
                marker = f"{number}. " if element.tag == "ol" else "- "
                number += 1
                box = ""
                if each.tag == "ac:task":
                    box = "[x] " if text_of(child(each, "ac:task-status")).strip() == "complete" else "[ ] "
                parts = _paragraphs(self._contents(each))
                text = "".join(("\n" if _LIST.match(part) else "\n\n") + part for part in parts).lstrip("\n")
                yield md.list_item(marker + box, text, len(marker))
            yield from _paragraphs([each.tail or ""])

    def _image(self, element: Element) -> str:
        resource = child(element, "ri:attachment", "ri:url")
        name = "" if resource is None else macros.title_of(resource)
        target = f"attachment:{name}" if resource is not None and resource.tag == "ri:attachment" else name
        caption = self._line(child(element, "ac:caption"))
        image = "!" + md.link(md.one_line(element.get("ac:alt") or name), target)
        return f"{image} {caption} " if caption else image

    def _link(self, element: Element) -> str:
        resource = next((each for each in element if each.tag.startswith("ri:")), None)
        if resource is not None and resource.tag == "ri:user":
            return self._known(resource) or ""
        text = self._line(child(element, "ac:link-body", "ac:plain-text-link-body"))
        anchor = md.one_line(element.get("ac:anchor", ""))
        target = f"#{anchor}" if anchor else ""
        if resource is not None:
            title = macros.title_of(resource)
            text = text or md.one_line(resource.get("ri:content-title", "")) or title
            target = ("" if resource.tag == "ri:url" else f"{resource.tag[3:]}:") + title + target
        return md.link(text or anchor, target) if target else text

    def _node(self, node: Element, fallback: Element | None) -> str:
        attributes = {each.get("key"): md.one_line(text_of(each)) for each in node if each.tag == "ac:adf-attribute"}
        name = attributes.get("extension-key", "").rpartition("/")[2].lower()
        if name in self._drop_macros:
            return f"[Macro left out: {name}]"
        body = self.blocks(node) or ("" if fallback is None else self.blocks(fallback))
        if node.get("type") == "decision-item":
            return Block(body and md.list_item("- Decision: ", body, 2))
        if node.get("type") == "panel":
            return macros.panel(attributes.get("panel-type") or "panel", "", body)
        return Block("\n\n".join(filter(None, [name and f"[Macro: {name}]", attributes.get("title"), body])))


def _has_block(pieces: list[str]) -> bool:
    return any(isinstance(piece, Block) for piece in pieces)


def _run_on(pieces: Iterable[str]) -> str:
    return "".join(f" {piece} " if isinstance(piece, Block) else piece for piece in pieces)


def _paragraphs(pieces: Iterable[str]) -> list[str]:
    parts: list[str] = []
    for is_block, run in groupby(pieces, lambda piece: isinstance(piece, Block)):
        texts = list(run)
        parts += texts if is_block else [md.paragraph("".join(texts))]
    return [part for part in parts if part]
