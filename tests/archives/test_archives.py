"""A data folder of each released format opens whole. Never write an archive again once it is released."""

import subprocess
from pathlib import Path

import pytest

from mirror.audit.verify import verify
from tests.archives import scene


@pytest.mark.parametrize("archive", ["format-1.tar.xz"])
def test_it_verifies_replays_serves_and_syncs_on(archive, store, mirror):
    subprocess.run(
        ["tar", "-xJf", Path(__file__).with_name(archive), "--no-same-owner", "-C", mirror.folder], check=True
    )
    scene.write_test_key(mirror.folder / "mirror.key")
    verdict = verify(mirror.config, [mirror.data / "checkpoints"])
    assert (verdict.complaints, verdict.records, verdict.erasures, verdict.checkpoints) == ([], 6, 1, 1)
    [kept], [blanked] = (mirror.store.log.records("run = ?", [run]) for run in ("kept", "blanked"))
    assert kept.answer.startswith("docs/Größe%3A 4.txt.md:10:first words\n") and blanked.answer is None
    assert (mirror.find("ann", "second words"), mirror.visible("bob")) == (["docs/renamed.txt.md"], [])

    scene.fill(store)
    scene.edit(store)
    assert not mirror.sync()
    assert store.fetched == []
