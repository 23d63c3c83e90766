"""A stand-in for Confluence Cloud and Data Center. `python -m tests.servers.confluence --help` runs it by itself."""

from tests.servers.confluence.generate import change_at_random, generate
from tests.servers.confluence.server import StandIn
from tests.servers.confluence.site import Site

__all__ = ["Site", "StandIn", "change_at_random", "generate"]
