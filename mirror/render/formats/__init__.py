"""A module per format. Each has `draft(data: bytes) -> Draft`, and raises `Refused` for what it cannot read."""
