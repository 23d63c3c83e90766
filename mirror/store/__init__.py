"""The record on disk: the git repository and the audit log."""
