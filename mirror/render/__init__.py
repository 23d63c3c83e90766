"""Bytes to Markdown, in two steps: a format module drafts the text, and a transcriber reads the draft's pictures."""

from mirror.render.renderer import Renderer, Session, usage
from mirror.render.result import Rendered

__all__ = ["Rendered", "Renderer", "Session", "usage"]
