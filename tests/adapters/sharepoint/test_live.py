"""Reads a real tenant, and changes nothing there. docs/sharepoint.md says how to run it."""

import os
from pathlib import Path

import pytest
import yaml

CONFIG = os.environ.get("SHAREPOINT_LIVE_CONFIG")


@pytest.mark.skipif(not CONFIG, reason="SHAREPOINT_LIVE_CONFIG is not set")
def test_a_real_tenant(make_mirror):
    live = yaml.safe_load(Path(CONFIG).read_text())
    mirror = make_mirror(*live["sources"], directory=live["directory"])
    checked = mirror.cli("check")
    assert checked.returncode == 0, checked.stdout
    mirror.sync()
    for user, paths in live["sees"].items():
        assert set(mirror.visible(user)) == set(paths)
    head = mirror.head()
    mirror.sync()
    mirror.sync(full=True)
    assert mirror.head() == head
