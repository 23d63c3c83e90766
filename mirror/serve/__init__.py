"""The doors for harnesses: HTTP and MCP, both thin over the read tool."""
