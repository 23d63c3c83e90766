"""Which spaces are mirrored."""

from collections.abc import Collection

from adapters.confluence.model import Space
from adapters.confluence.site import Site


def choose_spaces(
    site: Site, chosen: Collection[str] | None, earlier: Collection[str]
) -> tuple[list[Space], list[str]]:
    """The spaces, and a complaint for each chosen one that is not there."""
    listed = {space.key.lower(): space for space in site.spaces()}
    spaces = set() if chosen else set(listed.values())
    missing = []
    for key in chosen or earlier:
        # A list paged by offset can skip one.
        if space := listed.get(key.lower()) or site.space(key):
            spaces.add(space)
        elif chosen:
            missing.append(
                f"Space {key} is archived, gone or hidden from the account, and is not mirrored."
                " Let the account view it, or change `spaces`."
            )
    if not spaces and not missing:
        missing.append("The account sees no space. Let it view the spaces to mirror.")
    return sorted(spaces, key=lambda space: space.key), missing
