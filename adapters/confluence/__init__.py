"""Confluence Cloud and Data Center."""

from adapters.confluence.settings import ConfluenceSettings
from mirror.source import Context, Source, SourceType


def _open(settings: ConfluenceSettings, context: Context) -> Source:
    from adapters.confluence.source import ConfluenceSource

    return ConfluenceSource(settings, context)


SOURCE_TYPE = SourceType(ConfluenceSettings, _open, fetch_workers=12)
