"""A revocation waits for nothing but the listing that finds it."""

import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import replace
from datetime import timedelta
from functools import partial

import pytest

from mirror import clock
from mirror.acl import Acl
from mirror.erase.run import erase
from mirror.errors import Erasing, Gone, Hung, Stopped
from mirror.render.registry import LIGHT_FORMATS
from mirror.source import Access, Cursor, Kind, Memo
from mirror.store.git.upkeep import alone
from mirror.store.status import withheld_marker
from mirror.sync.state import State, state_path
from tests.daemon.running import eventually, share
from tests.support.memory import MemoryStore, only


@pytest.fixture
def synced(store, mirror):
    store.put("secret", "plum", access=only("user:ann", "user:bob"))
    store.put("open", "sloe")
    mirror.sync()
    return mirror


def revoke(store):
    store.put("secret", access=only("user:bob"))


def assert_revoked_and_no_more(mirror):
    assert (mirror.find("ann", "plum"), mirror.find("bob", "plum")) == ([], ["docs/secret.md"])
    assert mirror.find("ann", "sloe") == ["docs/open.md"]


@pytest.mark.slow
def test_slow_content_yields_to_the_next_listing_and_runs_on_beside_it(store, synced):
    synced.configure(schedule="0.1s", content_budget="1h")
    stop, gate, slow = threading.Event(), threading.Event(), [f"slow{number}" for number in range(40)]
    for name in slow:
        store.put(name, "gage")
        store.gates[name] = gate
    with ThreadPoolExecutor() as threads:
        running = threads.submit(synced.attempt, stop=stop)
        try:
            eventually(lambda: len(store.fetched) > 2)
            revoke(store)
            eventually(lambda: not synced.find("ann", "plum"), 30)
            assert not synced.find("ann", "gage")

            def listing_that_outlasts_the_content():
                gate.set()
                eventually(lambda: len(store.fetched) == 2 + len(slow), 30)

            store.before_listing = listing_that_outlasts_the_content
            assert running.result(60).error is None
        finally:
            stop.set()
            gate.set()
    assert len(synced.find("ann", "gage")) == len(slow) == len(store.fetched) - 2


@pytest.mark.parametrize(("rows", "text"), [(2001, "row"), (6, "x " * 450_000)], ids=["many", "long"])
def test_it_is_committed_ahead_of_much_text_that_came_with_the_listing(store, synced, rows, text):
    for number in range(rows):
        store.put(f"row{number}", kind=Kind.FILE, text=text)
    revoke(store)
    first, *_ = synced.attempt().commits
    assert synced.git("show", "--name-only", "--format=", first).split() == ["docs/secret.md.acl"]
    assert_revoked_and_no_more(synced)


def test_it_is_committed_ahead_of_a_backlog_from_earlier_listings(store, synced):
    synced.configure(content_budget="0s")
    for number in range(2200):
        store.put(f"row{number}", kind=Kind.FILE, text="row")
    stop = threading.Event()
    steps = iter([lambda: None, lambda: revoke(store), stop.set])
    store.before_listing = lambda: next(steps)()
    _, second, *_ = synced.attempt(stop=stop).commits
    assert synced.git("show", "--name-only", "--format=", second).split() == ["docs/secret.md.acl"]
    assert_revoked_and_no_more(synced)


def test_text_and_then_what_has_just_changed_go_ahead_of_a_backlog(store, synced):
    store.fetch_errors = dict.fromkeys(["backlog", "changed", "text.TXT"], Stopped("Not now."))
    for name, format in (("backlog", "html"), ("changed", "html"), ("text.TXT", None)):
        store.put(name, "gage", format=format)
    stop = threading.Event()
    steps = iter([lambda: None, stop.set])
    store.before_listing = lambda: next(steps)()
    synced.attempt(stop=stop)
    with closing(State(state_path(synced.store.data, "docs"))) as state:
        state.staged.add(replace(store.items["", "changed"], version="new"))
        state.staged.compare_with_the_tree()
        _, tasks = state.queue.due(LIGHT_FORMATS, but=())
        assert [task.item.id for task in tasks] == ["text.TXT", "changed", "backlog"]


def test_text_that_came_with_the_listing_waits_when_the_budget_is_spent(store, synced):
    synced.configure(content_budget="0s")
    for number in range(200):
        store.put(f"row{number}", kind=Kind.FILE, text="gage")
    first, *_ = synced.attempt().commits
    assert "Pending: 0" not in synced.git("log", "-1", first)
    assert (len(synced.find("ann", "gage")), len(store.fetched)) == (200, 2)


def test_a_cycle_that_fails_after_its_listing_still_narrows(store, synced):
    revoke(store)
    store.put("new", "gage")
    store.first = [Cursor("other", {"a set is not JSON"})]
    assert "TypeError" in str(synced.attempt().error)
    assert_revoked_and_no_more(synced)
    assert not synced.find("ann", "gage")


def test_an_item_that_is_refused_holds_up_no_later_revocation(store, synced):
    store.put("odd", "gage")
    synced.sync()
    odd = store.items["", "odd"]
    store.first = [replace(odd, version=2)]
    revoke(store)
    assert "`version` as int" in str(synced.attempt().error)
    assert_revoked_and_no_more(synced)
    assert not synced.find("ann", "gage"), "its permissions could not be taken down"


def test_a_missing_erasure_key_stops_only_new_content(store, synced):
    store.put("erased", "zebrafish")
    store.put("ruled", "medlar")
    synced.sync()
    erase(synced.config, synced.store, "docs/erased", by="dpo", reason="case 1")
    synced.sync()
    key = synced.folder / "mirror.key"
    key.rename(key.with_suffix(".away"))
    synced.configure(rules=[{"match": "ruled", "readers": []}])
    revoke(store)
    store.put("new", "gage")
    assert "key" in str(synced.attempt().error)
    assert_revoked_and_no_more(synced)
    assert "everyone" in synced.text("docs/open.md.acl") and "[]" in synced.text("docs/ruled.md.acl")
    assert synced.visible("ann") == ["docs/open.md"]
    key.with_suffix(".away").rename(key)
    synced.sync()
    assert synced.visible("ann") == ["docs/new.md", "docs/open.md"]


def test_an_erasure_and_a_revocation_wait_for_no_source_that_hangs(store, make_mirror):
    hanging, entered, release = MemoryStore(), threading.Event(), threading.Event()
    store.put("secret", "plum", access=only("user:ann", "user:bob"))
    store.put("open", "sloe")
    store.put("erased", "zebrafish")
    hanging.put("a", "medlar")
    mirror = make_mirror(store.config(), hanging.config("hanging"))
    mirror.sync()
    hanging.put("b", "medlar")
    hanging.before_listing = lambda: (entered.set(), release.wait(60))
    with ThreadPoolExecutor() as threads:
        try:
            listing = threads.submit(mirror.attempt, "hanging")
            assert entered.wait(60)
            threads.submit(erase, mirror.config, mirror.store, "docs/erased", by="dpo", reason="case 1").result(30)
            revoke(store)
            assert mirror.attempt().error is None
            assert_revoked_and_no_more(mirror)
        finally:
            release.set()
    assert listing.result().error is None
    assert (len(mirror.find("ann", "medlar")), mirror.find("ann", "zebrafish")) == (2, [])


@pytest.mark.slow
@pytest.mark.parametrize("narrows", [False, True])
def test_while_an_erasure_has_the_repository_only_a_source_with_a_revocation_is_withheld(store, synced, narrows):
    store.put("new", "gage")
    if narrows:
        revoke(store)
    with alone(synced.store.data):
        assert isinstance(synced.attempt().error, Erasing)
        assert synced.visible("ann") == ([] if narrows else ["docs/open.md", "docs/secret.md"])
        assert withheld_marker(synced.store.data, "docs").exists() == narrows
    synced.sync()
    assert synced.find("ann", "gage") and bool(synced.find("ann", "plum")) != narrows


@pytest.mark.parametrize("ending", [Hung, Stopped])
def test_a_listing_that_hangs_is_left_behind_and_narrows_what_it_had_reported(store, synced, ending):
    stop, release = threading.Event(), threading.Event()

    def report_then_hang():
        yield replace(store.items["", "secret"], access=only("user:bob"))
        if ending is Stopped:
            stop.set()
        release.wait(60)

    synced.configure(timeout="0.3s" if ending is Hung else "1h")
    store.first = report_then_hang()
    try:
        assert isinstance(synced.attempt(stop=stop).error, ending)
    finally:
        release.set()
    assert_revoked_and_no_more(synced)


def test_an_item_that_a_fetch_finds_gone_is_closed_until_the_source_says_otherwise(store, synced):
    store.put("open", "sloe, edited")
    store.fetch_errors["open"] = Gone()
    synced.attempt()
    assert "docs/open.md" in synced.tree() and synced.visible("ann") == ["docs/secret.md"]
    store.fetch_errors.clear()
    synced.sync()
    assert synced.find("ann", "edited") == ["docs/open.md"]


def test_a_failed_listing_lets_nobody_out_of_a_denied_group(store, mirror):
    store.groups["temps"] = {"user:ann", "user:bob"}
    store.put("denied", "plum", access=Access.replace(Acl.of(["everyone"], none_of=["docs/temps"])))
    store.put("granted", "sloe", access=only("docs/temps"))
    mirror.sync()
    store.groups["temps"] = {"user:bob", "user:cid"}

    def seen():
        return [mirror.visible(user) for user in ("ann", "bob", "cid", "dan")]

    store.fail_after = 99
    assert mirror.attempt().error
    assert seen() == [[], ["docs/granted.md"], [], ["docs/denied.md"]]
    store.fail_after = None
    mirror.sync()
    assert seen() == [["docs/denied.md"], ["docs/granted.md"], ["docs/granted.md"], ["docs/denied.md"]]


def test_what_a_failed_scope_reported_holds_until_it_has_been_listed_to_its_end(store, mirror):
    store.put("site", scope="x")
    store.put("own", "plum", scope="x", parent="site")
    store.put("other", "plum", scope="y", parent="site", parent_scope="x")
    mirror.sync()
    store.first, store.failing_scopes = [replace(store.items["x", "site"], access=only("user:bob"))], {"x"}
    mirror.attempt()
    store.first = []
    store.put("other", "plum, edited", scope="y")
    mirror.attempt()
    assert (mirror.visible("ann"), len(mirror.find("bob", "edited"))) == ([], 1)

    store.failing_scopes, store.partial_scopes = set(), {"x"}
    store.put("own", "plum, edited", scope="x")
    mirror.attempt()
    assert (mirror.visible("ann"), len(mirror.find("bob", "edited"))) == ([], 2)
    store.partial_scopes = set()
    mirror.sync()
    assert len(mirror.visible("ann")) == 2


def test_a_memo_outlasts_a_failed_listing_and_the_state(store, synced):
    store.first, store.fail_after = [Memo("excluded", ["site 7"])], 0
    synced.attempt()
    synced.forget_state()
    store.first, store.fail_after = [], None
    synced.sync()
    assert store.known.memo("excluded") == ["site 7"]


@pytest.mark.parametrize("match", ["salaries.txt", "**/salar*", "SALARIES.TXT.md"])
@pytest.mark.parametrize("state_lost", [False, True])
def test_a_file_that_a_rule_names_stays_closed_when_it_is_renamed(store, make_mirror, match, state_lost):
    store.put("1", "plum", name="salaries.txt")
    store.put("2", "sloe", name="menu.txt")
    mirror = make_mirror(store.config(rules=[{"match": match, "readers": ["user:bob"]}]))
    mirror.sync()
    store.put("1", name="numbers.txt")
    if state_lost:
        mirror.forget_state()
    assert "names is gone" in mirror.attempt().status.problems[0]
    assert mirror.visible("ann") == ["docs/menu.txt.md"]
    mirror.configure(rules=[{"match": "numbers.txt", "readers": ["user:bob"]}])
    mirror.sync()
    assert (len(mirror.visible("ann")), len(mirror.visible("bob"))) == (1, 2)


@pytest.mark.parametrize(
    ("match", "script"),
    [
        ("hr/**", "mv hr hr-2026; mkdir hr"),
        ("hr/pay.txt", "mv hr/pay.txt old.txt; echo new > hr/pay.txt"),
        ("hr/pay.txt", "mv hr/pay.txt menu.txt"),
    ],
)
def test_what_a_rule_names_stays_closed_when_names_are_used_again(make_mirror, tmp_path, match, script):
    source = share(tmp_path, "docs", {"menu.txt": "sloe"}, rules=[{"match": match, "readers": ["user:bob"]}])
    mirror, run = make_mirror(source), partial(subprocess.run, shell=True, check=True, cwd=source["path"])
    run("mkdir hr; echo damson > hr/pay.txt")
    mirror.sync()
    run("echo plum > saved; mv saved hr/pay.txt")  # as an editor saves it, which is no cause for doubt
    mirror.sync()
    run(script)
    for _ in range(2):
        assert "names is gone" in mirror.attempt().status.problems[0] and not mirror.find("ann", "plum")


def test_a_renamed_folder_with_a_stable_id_stays_closed_beside_a_new_one_of_its_name(store, make_mirror):
    store.put("1", name="hr")
    store.put("pay", "plum", parent="1")
    mirror = make_mirror(store.config(rules=[{"match": "hr/**", "readers": ["user:bob"]}]))
    mirror.sync()
    store.put("1", name="hr-2026")
    store.put("2", name="hr")
    assert "names is gone" in mirror.attempt().status.problems[0] and not mirror.find("ann", "plum")


@pytest.mark.parametrize(("mended", "is_open"), [({"match": "Legal/**"}, False), ({"note": "meant so"}, True)])
def test_a_slip_in_an_edited_rule_opens_nothing(store, make_mirror, mended, is_open):
    store.put("Legal")
    store.put("claim", "plum", parent="Legal")
    rule, for_later = ({"match": match, "readers": ["user:bob"]} for match in ("Legal/**", "Later/**"))
    mirror = make_mirror(store.config(rules=[rule, for_later]))
    mirror.sync()
    mirror.configure(rules=[slip := rule | {"match": "Legl/**"}, for_later])
    for _ in range(2):
        [problem] = mirror.attempt().status.problems
        assert "'Legl/**' names nothing" in problem and not mirror.find("ann", "plum") and mirror.find("bob", "plum")
        mirror.forget_state()
    mirror.configure(rules=[slip | mended, for_later])
    mirror.sync()
    assert bool(mirror.find("ann", "plum")) == is_open


@pytest.mark.parametrize("match", ["*.txt", "**/*.{txt,csv}", "*"])
def test_a_rule_for_a_type_of_file_does_not_mind_one_being_deleted(store, make_mirror, match):
    store.put("1", "plum", name="a.txt")
    store.put("2", "plum", name="b.txt")
    mirror = make_mirror(store.config(rules=[{"match": match, "readers": ["user:bob"]}]))
    mirror.sync()
    store.delete("1")
    assert mirror.sync() == {"Removed": 1}


def test_only_the_scope_that_has_failed_for_too_long_is_withheld(store, mirror, time_machine):
    for scope in "xy":
        store.put("top", scope=scope, name=scope)
        store.put("a", "plum", scope=scope, parent="top")
        store.put("b", "plum", scope=scope, parent="top")
    mirror.sync()
    store.failing_scopes = {"x"}
    for expected in (4, 2):
        time_machine.move_to(clock.now() + timedelta(hours=13))
        mirror.attempt()
        assert len(mirror.visible("ann")) == expected
    assert mirror.visible("ann") == ["docs/y/a.md", "docs/y/b.md"]
    store.failing_scopes = set()
    mirror.sync()
    assert len(mirror.visible("ann")) == 4
