"""The read tool: one implementation behind the command line, MCP and HTTP."""

from mirror.read.caller import Caller
from mirror.read.tool import Answer, ReadTool

__all__ = ["Answer", "Caller", "ReadTool"]
