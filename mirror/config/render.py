"""The `render` and `transcribe` sections."""

from typing import Literal

from pydantic import PositiveInt

from mirror.settings import Settings


class RenderSettings(Settings):
    max_file_mb: PositiveInt = 200
    max_seconds: PositiveInt = 300  # for one document's text, and again for each of its pictures
    max_memory_mb: PositiveInt = 4096  # of each worker
    workers: PositiveInt | None = None  # one for each core, at most 4


class TranscribeSettings(Settings):
    engine: Literal["ocr", "none"] = "ocr"
