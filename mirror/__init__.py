"""Mirrors document stores into one plain-text git repository. `docs/adapters.md` lists the public names."""
