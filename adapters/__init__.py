"""The built-in sources, found by entry point."""
