"""The `render` and `transcribe` sections."""

from typing import Literal

from pydantic import PositiveInt

from mirror.settings import Settings


class RenderSettings(Settings):
    max_file_mb: PositiveInt = 200


class TranscribeSettings(Settings):
    engine: Literal["ocr", "none"] = "ocr"
