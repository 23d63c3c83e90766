"""Macros. One that shows other content becomes a marker: its result would be under other permissions."""

from collections.abc import Callable
from xml.etree.ElementTree import Element

from adapters.confluence.storage.markdown import Block, fenced, link, one_line, quoted
from adapters.confluence.storage.xml import child, text_of

_PANELS = ("info", "note", "warning", "tip", "panel")
_WRAPPERS = ("excerpt", "details", "section", "column")
_FILES = ("view-file", "viewpdf", "viewdoc", "viewxls", "viewppt", "multimedia")
_MARKERS = {
    "toc": "Table of contents",
    "children": "List of child pages",
    "pagetree": "Page tree",
    "contentbylabel": "List of pages by label",
    "detailssummary": "Page properties report",
    "attachments": "List of attachments",
}


def title_of(resource: Element) -> str:
    """Of what an `ri:` element points to, as this page stores it."""
    parts = (resource.get(f"ri:{name}") for name in ("space-key", "content-title", "filename", "value", "content-id"))
    return one_line("/".join(filter(None, parts)))


def panel(kind: str, title: str, body: str) -> Block:
    return quoted(_joined(f"**{kind.capitalize()}{f': {title}' if title else ''}**", body))


def macro(name: str, element: Element, blocks: Callable[[Element], str]) -> str:
    parameters = {each.get("ac:name", ""): each for each in element if each.tag == "ac:parameter"}

    def parameter(*names: str) -> str:
        for each in (parameters[name] for name in names if name in parameters):
            resource = next((inner for inner in each.iter() if inner.tag.startswith("ri:")), None)
            if value := one_line(text_of(each)) if resource is None else title_of(resource):
                return value
        return ""

    rich, plain = child(element, "ac:rich-text-body"), text_of(child(element, "ac:plain-text-body"))
    body = "" if rich is None else blocks(rich)
    title = parameter("title")
    heading = f"**{title}**" if title else ""
    if name in ("code", "noformat"):
        return _joined(heading, fenced(plain, parameter("language")), body)
    body = _joined(body, fenced(plain) if plain.strip() else "")
    if name in _PANELS:
        return panel(name, title, body)
    if name == "expand" or name in _WRAPPERS:
        return _joined(heading, body)

    if name in ("include", "excerpt-include"):
        marker = f"[Includes: {parameter('', 'page')}]"
    elif name == "jira":
        marker = f"[Jira: {parameter('key', 'jqlQuery')}]"
    elif name == "status":
        marker = f"[{(title or parameter('colour')).upper()}]"
    elif name in ("drawio", "gliffy"):
        marker = f"[Diagram: {parameter('diagramName', 'name')}]"
    elif name in _FILES:
        marker = link(parameter("name"), f"attachment:{parameter('name')}")
    elif name == "anchor":
        marker = ""
    else:
        marker = f"[{_MARKERS.get(name, f'Macro: {name}')}]"
    return _joined(marker, body) if body else marker


def _joined(*parts: str) -> Block:
    return Block("\n\n".join(filter(None, parts)))
