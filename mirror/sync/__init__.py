"""Brings the repository in step with the sources, one commit a cycle."""

from mirror.sync.runner import Options, Outcome, SourceSync

__all__ = ["Options", "Outcome", "SourceSync"]
