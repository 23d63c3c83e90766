"""Vendors' tokens and keys, by the rules of the Kingfisher scanner. It makes no network call."""

import re
import threading
from functools import cache
from importlib import metadata
from typing import TYPE_CHECKING

from mirror.masking.secret import Secret

if TYPE_CHECKING:
    from kingfisher_sdk import Scanner

# Other text is not given to the scanner, which is several times as slow and takes half a second to load.
HINT = r"[\w+=~-]{7}[0-9A-Z][\w+=~-]{8}|curl "

# The rules were made for source code, where a space or a quote follows a token. In prose it may be punctuation.
_PUNCTUATION_AFTER_A_RUN = re.compile(rb"[.,!?)\]*|<](?<=[\w=-]{16}.)(?<![.|](?=\w))")
# Ids and public keys are no secrets. The other rules here match more than the secret; `passwords` covers their cases.
_PASSED_OVER = re.compile(
    r"-id$|-pub(lic)?-key|browser-api|posthog-project"
    r"|^(private-key|gcp-service-account|gcp-application-default-credentials|kubernetes-.*|.*-connection-string)$"
)
_SECRET_HALF = re.compile(r"secret|passphrase|token$|consumer-key")  # of a pair, whose other half the scanner reports
_loading = threading.Lock()


def version() -> str:
    return metadata.version("kingfisher-secret-scanner")


@cache
def _scanner() -> "Scanner":
    from kingfisher_sdk import Rules, Scanner

    return Scanner(Rules(confidence="medium"), base64=False)


def find(data: bytes) -> list[Secret]:
    """`data` has a byte for each character, so that the offsets agree."""
    with _loading:
        scanner = _scanner()
    # With NUL bytes in it, the scanner would take the text for UTF-16.
    findings = scanner.scan(_PUNCTUATION_AFTER_A_RUN.sub(b" ", data.replace(b"\0", b" ")))
    if not findings:
        return []
    # Its other rules take any checksum beside a vendor's name for a key. Those from Veles go by a token's own prefix.
    sure = [each for each in findings if each.visible and (each.confidence == "high" or "veles" in each.rule_id)]
    vendors = {_vendor(each.rule_id) for each in sure}
    halves = [each for each in findings if not each.visible and _vendor(each.rule_id) in vendors]
    found = []
    for each in (*sure, *halves):
        kind = _kind(each.rule_id)
        if (each.visible or _SECRET_HALF.search(kind)) and not _PASSED_OVER.search(kind):
            location = each.to_dict()["location"]
            found.append(Secret(location["start_offset"], location["end_offset"], kind))
    return found


def _kind(rule_id: str) -> str:
    """Such as `monday-api-token` for `betterleaks.monday-api-token.1`."""
    return re.sub(r"[^a-z0-9]+", "-", re.sub(r"^[^.]*\.(.*/)?|\.\d+$", "", rule_id.lower()))


def _vendor(rule_id: str) -> str:
    return _kind(rule_id).partition("-")[0]
