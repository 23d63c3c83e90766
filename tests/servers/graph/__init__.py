"""A stand-in for Entra sign-in, Microsoft Graph and SharePoint REST on loopback. It shares no code with the product.

with GraphServer() as server:
    ann = server.tenant.add_user("ann", groups=[server.tenant.add_group()])
    config = {"directory": server.directory_config()}  # ann.id is the caller's user id
"""

from tests.servers.graph.quirks import Quirks
from tests.servers.graph.server import GraphServer
from tests.servers.graph.tenant import Tenant

__all__ = ["GraphServer", "Quirks", "Tenant"]
