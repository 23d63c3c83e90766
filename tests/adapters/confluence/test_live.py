"""Against a real site, which it only reads. Set MIRROR_LIVE_CONFLUENCE to a config whose first source names it."""

import os
from pathlib import Path

import pytest
import yaml

CONFIG = os.environ.get("MIRROR_LIVE_CONFLUENCE")


@pytest.mark.skipif(not CONFIG, reason="set MIRROR_LIVE_CONFLUENCE to try a real site")
def test_a_live_site_passes_check_syncs_and_then_stays_quiet(make_mirror):
    source = yaml.safe_load(Path(CONFIG).read_text())["sources"][0]
    mirror = make_mirror({"check_sample": 100 if source["edition"].lower() == "cloud" else 0} | source)
    checked = mirror.cli("check")
    assert checked.returncode == 0, checked.stdout
    assert mirror.sync()["Added"]
    head = mirror.head()
    mirror.sync(full=True)
    assert mirror.head() == head
