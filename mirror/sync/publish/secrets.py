"""What a document's header says of the secrets in it."""

from dataclasses import replace

from mirror import masking
from mirror.store.document import Header, masked_digest

MASKED, UNMASKED = "masked-secrets", "secrets"  # the flags


def with_secrets_noted(header: Header, body: str, mode: masking.Mode) -> Header:
    """Counts and flags them. Under `mask`, the title and the body have been masked already."""
    text = f"{header.title}\n{body}"
    masked = len(masking.markers(text))
    unmasked = len(masking.find(text)) if mode == "flag" else 0
    if not (masked or unmasked or header.secrets):
        return header
    flags = [flag for flag in header.flags if flag not in (MASKED, UNMASKED)]
    flags += [flag for flag, count in ((MASKED, masked), (UNMASKED, unmasked)) if count]
    header = replace(header, flags=tuple(flags), secrets=masked + unmasked)
    if not masked:
        return header
    # With a hash of the original, a reader could try passwords until one fits. Many a source's version is such a hash.
    version = header.version and f"masked-{masked_digest(text)}"[:23]
    return replace(header, version=version, sha256=header.sha256 and (masked_digest(body) or header.sha256))
