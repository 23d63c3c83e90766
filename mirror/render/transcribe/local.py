"""The engine `ocr`: pictures are read in the render workers, and nothing leaves the machine."""

from collections.abc import Iterator
from concurrent.futures import Future

from mirror.errors import Transient
from mirror.render.draft import Refused
from mirror.render.jobs import Jobs
from mirror.render.transcribe.engine import Transcript
from mirror.source import Finding

_PROBE = "Lot 4471 passed"


class LocalOcr:
    key = "rapidocr/1"

    def __init__(self, jobs: Jobs, width: int) -> None:
        self._jobs = jobs
        self.width = width

    def start(self, image: bytes) -> Future[Transcript]:
        return self._jobs.start(_read, image)

    def check(self) -> Iterator[Finding]:
        try:
            text = self._jobs.run(_read_probe).text
        except (Refused, Transient) as error:
            yield Finding(False, f"Local OCR does not work. {error}")
            return
        if text == _PROBE:
            yield Finding(True, "Local OCR reads a test picture.")
        else:
            yield Finding(False, f"Local OCR read {text!r} for {_PROBE!r}; install rapidocr anew.")


# These import inside the call, so that only workers load the models.
def _read(image: bytes) -> Transcript:
    from mirror.render.transcribe.ocr import read

    return read(image)


def _read_probe() -> Transcript:
    from mirror.render.pixels import picture_of

    return _read(picture_of(_PROBE))
