import json
import os
import select
import signal
import socket
from contextlib import closing
from datetime import datetime

import pytest

from mirror.audit.verify import verify
from tests.daemon.running import SERVING, TOKENS, Daemon, eventually, has_ended, share
from tests.servers.confluence import StandIn

pytestmark = pytest.mark.slow


def test_it_syncs_serves_and_logs_no_text_or_secret(make_mirror, tmp_path):
    often = share(tmp_path, "often", {"Merger.txt": "quince"})
    yearly = share(tmp_path, "yearly", {"a.txt": "medlar"}, schedule="0 0 1 1 *", watch=False)
    mirror = make_mirror(often, yearly, **SERVING)
    with Daemon(mirror.command("daemon")) as daemon:
        eventually(lambda: daemon.find("ann", "quince|medlar") == ["often/Merger.txt.md", "yearly/a.txt.md"])
        (tmp_path / "yearly" / "a.txt").write_text("rowan")
        (tmp_path / "often" / "Merger.txt").write_text("rowan")
        assert eventually(lambda: daemon.find("ann", "rowan")) == ["often/Merger.txt.md"]
        daemon.wait_for("Synced", source="yearly", added=1)
        assert daemon.client.get("/readyz").status_code == 200

        metrics = daemon.metrics()
        assert metrics["mirror_documents", "yearly"] == 1
        assert metrics["mirror_needs_attention", "yearly"] == metrics["mirror_pending_documents", "yearly"] == 0
        assert 0 < metrics["mirror_permissions_age_seconds", "yearly"] < 600
        assert metrics["mirror_read_seconds_count", "grep", "ok"] >= 2
        assert not {"ann", "often/Merger.txt.md"} & {label for key in metrics for label in key}

        assert mirror.cli("status").returncode == 0
        second = mirror.cli("daemon")
        assert second.returncode == 3
        assert f"process {daemon.process.pid}" in second.stderr
        assert daemon.stop() == 0
    assert len(daemon.logged("Synced", source="yearly")) == 1
    assert [json.loads(line) for line in daemon.lines][-1]["message"] == "Stopped."
    assert not [word for word in ("quince", "rowan", "Merger", TOKENS["ann"]) if word in "".join(daemon.lines)]


def test_a_failing_or_hung_source_delays_no_other(make_mirror, tmp_path):
    with closing(socket.create_server(("127.0.0.1", 0))) as silent:
        url = f"http://127.0.0.1:{silent.getsockname()[1]}"
        hung = {"id": "hung", "type": "confluence", "edition": "datacenter", "url": url, "token": "dummy-token"}
        failing = share(tmp_path, "failing", {"a.txt": "sloe"}, schedule="1d")
        (tmp_path / "failing").rename(tmp_path / "unmounted")
        mirror = make_mirror(hung | {"timeout": "3s"}, failing, share(tmp_path, "sound", {"a.txt": "x"}), **SERVING)
        with Daemon(mirror.command("daemon")) as daemon:
            eventually(lambda: select.select([silent], [], [], 0)[0])
            (tmp_path / "sound" / "a.txt").write_text("damson")
            eventually(lambda: daemon.find("ann", "damson"))
            daemon.wait_for("no progress", source="hung")

            daemon.wait_for("The sync failed", 3, source="failing")
            times = [datetime.fromisoformat(each["time"]) for each in daemon.logged("failed", source="failing")]
            assert (times[2] - times[0]).total_seconds() >= 5, "it waits 2 s and then 4 s, long before its schedule"
            status = mirror.cli("status", "--json")
            assert status.returncode == 3
            assert [each["state"] for each in json.loads(status.stdout)["sources"]] == ["failed", "failed", "ok"]
            metrics = daemon.metrics()
            assert [metrics["mirror_needs_attention", each] for each in ("hung", "failing", "sound")] == [1, 1, 0]
            assert metrics["mirror_last_success_age_seconds", "hung"] == float("inf")

            (tmp_path / "unmounted").rename(tmp_path / "failing")
            daemon.reload()  # ends the back-off
            eventually(lambda: daemon.find("ann", "sloe"))

            # Not even a process that cannot answer holds up the end.
            frozen = daemon.children("mirror.daemon.worker")
            for worker in frozen:
                worker.suspend()
            assert daemon.stop() == 0
            assert frozen and all(map(has_ended, frozen))


def test_narrower_readers_apply_though_the_source_hangs(make_mirror):
    with StandIn("datacenter") as wiki:
        for user in ("ann", "bob"):
            wiki.site.add_user(user)
        wiki.site.add_space("ENG", users=["ann", "bob"])
        wiki.site.add("ENG", "Pumps", "<p>plum</p>")
        mirror = make_mirror(wiki.source(), auth=wiki.callers())
        mirror.sync()
    assert mirror.find("bob", "plum") == ["wiki/ENG/Pumps.md"]
    with closing(socket.create_server(("127.0.0.1", 0))) as silent:
        mirror.configure(url=f"http://127.0.0.1:{silent.getsockname()[1]}", timeout="1s", readers=["user:ann"])
        with Daemon(mirror.command("daemon", "--no-serve")) as daemon:
            daemon.wait_for("no progress", source="wiki")
            assert (mirror.find("ann", "plum"), mirror.find("bob", "plum")) == (["wiki/ENG/Pumps.md"], [])
            [status] = json.loads(mirror.cli("status", "--json").stdout)["sources"]
            assert status["state"] == "failed" and "no progress" in status["error"]


def test_neither_a_restart_nor_a_reload_puts_off_the_checkpoint(make_mirror, tmp_path):
    mirror = make_mirror(share(tmp_path, "files", {"a.txt": "x"}, schedule="1d"), audit={"checkpoint_schedule": "1d"})
    mirror.sync()
    with Daemon(mirror.command("daemon", "--no-serve")) as daemon:
        daemon.wait_for("Wrote the checkpoint")
        mirror.call("ann", "ls")
        daemon.reload()
        daemon.wait_for("Wrote the checkpoint", 2)
    verdict = verify(mirror.config, [mirror.data / "checkpoints"])
    assert (verdict.complaints, verdict.checkpoints) == ([], 2)


def test_a_failed_checkpoint_or_reload_shows_in_the_metrics_until_one_succeeds(make_mirror, tmp_path):
    (tmp_path / "vault").write_text("a file in the folder's way")
    audit = {"checkpoint_dir": str(tmp_path / "vault")}
    mirror = make_mirror(share(tmp_path, "files", {"a.txt": "x"}, schedule="1d"), audit=audit, **SERVING)
    mirror.sync()
    with Daemon(mirror.command("daemon")) as daemon:

        def failed():
            return {task for task in ("checkpoint", "reload") if daemon.metrics()["mirror_upkeep_failed", task]}

        daemon.wait_for("No checkpoint was written")
        assert failed() == {"checkpoint"}
        mirror.config_path.write_text(mirror.config_path.read_text() + "no_such_key: 7")
        daemon.reload()
        assert failed() == {"checkpoint", "reload"}
        (tmp_path / "vault").unlink()
        mirror.save()
        daemon.reload()
        daemon.wait_for("Wrote the checkpoint")
        assert failed() == set()


def test_a_reload_applies_a_good_config_and_refuses_a_bad_one(make_mirror, tmp_path):
    kept = share(tmp_path, "kept", {"a.txt": "plum"}, schedule="1d")
    mirror = make_mirror(kept, share(tmp_path, "dropped", {"a.txt": "plum"}), **SERVING)
    with Daemon(mirror.command("daemon")) as daemon:
        eventually(lambda: len(daemon.find("bob", "plum")) == 2)
        good = mirror.config_path.read_text()
        for bad, cause in (
            (good.replace("readers", "raeders"), "raeders"),
            (good.replace("data_dir: data", "data_dir: other"), "needs a restart"),
            (good.replace(TOKENS["ann"], "${NEVER_SET}"), "NEVER_SET"),
        ):
            mirror.config_path.write_text(bad)
            assert cause in daemon.reload()
            assert len(daemon.find("bob", "plum")) == 2
        assert daemon.call("ann", op="ls").status_code == 401, "a token that is gone from a refused file stops"
        status = mirror.cli("status")
        assert status.returncode == 3 and "refused its last reload" in status.stdout
        # A process that starts now must not read the refused file either.
        for bad in (good.replace("readers", "raeders"), "{"):
            mirror.config_path.write_text(bad)
            status = mirror.cli("status")
            assert status.returncode == 3 and "refused its last reload" in status.stderr
        for worker in daemon.children("mirror.daemon.worker"):
            worker.kill()
        (tmp_path / "dropped" / "b.txt").write_text("gage")
        eventually(lambda: daemon.find("bob", "gage"))

        mirror.settings["sources"] = [kept | {"readers": ["user:ann"]}, share(tmp_path, "new", {"a.txt": "plum"})]
        mirror.save()
        assert daemon.reload() == "The config was reloaded."
        assert "refused" not in mirror.cli("status").stdout
        assert daemon.call("ann", op="read", path="dropped/a.txt.md").status_code == 404
        eventually(lambda: daemon.find("bob", "plum") == ["new/a.txt.md"])
        assert daemon.find("ann", "plum") == ["kept/a.txt.md", "new/a.txt.md"]
        assert {key[1] for key in daemon.metrics() if key[0] == "mirror_documents"} == {"kept", "new"}
        assert not [key for key in daemon.metrics() if "dropped" in key]
        runs = len(daemon.logged(source="dropped"))
        daemon.wait_for("Synced", len(daemon.logged(source="new")) + 4, source="new")
        assert len(daemon.logged(source="dropped")) == runs
        assert len(daemon.children("mirror.daemon.worker")) == 2


def test_a_reload_lets_an_unchanged_source_finish_its_run(make_mirror):
    with closing(socket.create_server(("127.0.0.1", 0))) as slow:
        url = f"http://127.0.0.1:{slow.getsockname()[1]}"
        mirror = make_mirror(
            {"id": "wiki", "type": "confluence", "edition": "datacenter", "url": url, "token": "dummy"}
        )
        with Daemon(mirror.command("daemon", "--no-serve")) as daemon:
            eventually(lambda: select.select([slow], [], [], 0)[0])
            [worker] = daemon.children("mirror.daemon.worker")
            holds = [{"match": "wiki/**", "reason": "Case 7"}]
            mirror.settings |= {"auth": SERVING["auth"], "pin_window": "1d", "audit": {"legal_holds": holds}}
            mirror.save()
            assert daemon.reload() == "The config was reloaded."
            assert not has_ended(worker)

            daemon.kill(children=False)
            eventually(lambda: has_ended(worker))


def test_the_first_cycle_waits_for_another_process_and_not_for_the_schedule(make_mirror, tmp_path):
    mirror = make_mirror(share(tmp_path, "files", {"a.txt": "x"}, schedule="1d"))
    lock = mirror.store.data.source_lock("files")
    lock.__enter__()
    with Daemon(mirror.command("daemon", "--no-serve")) as daemon:
        daemon.wait_for(f"is being synced by process {os.getpid()}")
        assert "files/a.txt.md" not in mirror.tree()
        lock.__exit__(None, None, None)
        daemon.wait_for("Synced", added=1)


def test_systemd_hears_of_start_life_and_end(make_mirror, tmp_path):
    mirror = make_mirror(share(tmp_path, "files", {}, path=str(tmp_path / "missing")), **SERVING)
    name = f"mirror-test-{os.getpid()}"
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as systemd:
        systemd.bind(f"\0{name}")
        systemd.settimeout(90)
        with Daemon(mirror.command("daemon"), {"NOTIFY_SOCKET": f"@{name}", "WATCHDOG_USEC": "900000"}) as daemon:
            assert systemd.recv(99) == b"READY=1"
            assert [systemd.recv(99), systemd.recv(99)] == [b"WATCHDOG=1"] * 2, "a source that is down changes nothing"
            daemon.process.send_signal(signal.SIGINT)
            eventually(lambda: systemd.recv(99) == b"STOPPING=1")
            assert daemon.process.wait(60) == 0
