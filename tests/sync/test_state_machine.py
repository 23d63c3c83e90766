"""Whatever happens on the way, the mirror ends as a fresh sync would, and never shows more than the source allows."""

import shutil
import tempfile
from pathlib import Path

from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, rule

from mirror.errors import SourceError
from mirror.source import INHERIT, UNKNOWN_ACCESS, Kind
from tests.support.memory import MemoryStore, also, only
from tests.support.mirror import Mirror

USERS = ["ann", "bob"]
NAMES = st.sampled_from(["a", "A", "a.md", "b", "e\u0301", "\u00e9"])
ACCESS = st.sampled_from(
    [INHERIT, INHERIT, UNKNOWN_ACCESS, only(), only("everyone"), only("user:ann"), also("user:bob"), also("docs/team")]
)
PICK = st.integers(0, 1000)


class Syncing(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.folder = Path(tempfile.mkdtemp())
        self.store = MemoryStore()
        self.mirror = Mirror(self.folder / "mirror", self.store.config())

    @initialize()
    def start(self):
        for scope in "xy":
            self.store.put("top", scope=scope, name="Library")
            for kind in (Kind.FOLDER, Kind.PAGE, Kind.FILE):
                self.add(len(self.store.items) * 7, kind, "a", INHERIT)
        self.mirror.sync()

    def pick(self, number, kinds=tuple(Kind), below_top=False):
        items = [each for each in self.store.items.values() if each.kind in kinds and (each.parent or not below_top)]
        return items[number % len(items)] if items else None

    def allows(self, item, user):
        """The source's own verdict, worked out without the engine."""
        held = {
            "everyone",
            f"user:{user}",
            *(["docs/team"] if f"user:{user}" in self.store.groups.get("team", ()) else []),
        }
        passes = all(held & principals for principals in item.access.acl.all_of)
        if passes and item.access.inherits:
            return self.allows(self.store.items[item.scope, item.parent], user)
        return passes

    @rule(where=PICK, kind=st.sampled_from(Kind), name=NAMES, access=ACCESS)
    def add(self, where, kind, name, access):
        parent = self.pick(where, (Kind.FOLDER, Kind.PAGE))
        number = len(self.store.feed)
        text = None if kind is Kind.FOLDER else f"<text {number}>"
        self.store.put(f"i{number}", text, scope=parent.scope, parent=parent.id, name=name, kind=kind, access=access)

    @rule(which=PICK)
    def edit(self, which):
        if item := self.pick(which, (Kind.FILE, Kind.PAGE)):
            self.store.put(item.id, f"<text {len(self.store.feed)}>", scope=item.scope)

    @rule(which=PICK, where=PICK, name=NAMES)
    def move(self, which, where, name):
        item, parent = self.pick(which), self.pick(where, (Kind.FOLDER, Kind.PAGE))
        movable = parent.scope == item.scope and parent.id not in self.store.below(item.id, item.scope)
        self.store.put(item.id, scope=item.scope, name=name, parent=parent.id if movable else item.parent)

    @rule(which=PICK)
    def delete(self, which):
        if item := self.pick(which, below_top=True):
            self.store.delete(item.id, item.scope)

    @rule(which=PICK, access=ACCESS)
    def change_access(self, which, access):
        if item := self.pick(which, below_top=True):
            self.store.put(item.id, scope=item.scope, access=access)

    @rule(members=st.sets(st.sampled_from(USERS)))
    def change_group(self, members):
        self.store.groups["team"] = {f"user:{user}" for user in members}

    @rule()
    def lose_state(self):
        self.mirror.forget_state()

    @rule(after=st.integers(0, 6))
    def sync_that_breaks_off(self, after):
        before = {user: set(self.mirror.visible(user)) for user in USERS}
        files = self.mirror.tree().keys()
        self.store.fail_after = after
        assert self.mirror.attempt().error
        self.store.fail_after = None
        assert {path for path in files if path.startswith("docs/")} <= self.mirror.tree().keys()
        assert all(set(self.mirror.visible(user)) <= before[user] for user in USERS)

    @rule(scope=st.sampled_from("xy"))
    def sync_with_a_failing_scope(self, scope):
        self.store.failing_scopes = {scope}
        assert self.mirror.attempt().status.problems
        self.store.failing_scopes = set()

    @rule(which=PICK)
    def sync_with_a_failing_fetch(self, which):
        self.store.fetch_errors = {self.pick(which).id: SourceError("The download failed.")}
        self.mirror.attempt()
        self.store.fetch_errors = {}
        for user in USERS:
            assert self.seen_by(user) <= self.allowed_to(user)

    @rule()
    def sync(self):
        self.mirror.sync()
        for user in USERS:
            assert self.seen_by(user) == self.allowed_to(user)

    def seen_by(self, user):
        lines = self.mirror.call(user, "grep", pattern="^id: ", limit=1000).text.splitlines()
        return {line.rpartition(" ")[2] for line in lines if ":id: " in line}

    def allowed_to(self, user):
        return {
            item.id for item in self.store.items.values() if item.kind is not Kind.FOLDER and self.allows(item, user)
        }

    def teardown(self):
        fresh = Mirror(self.folder / "fresh", self.store.config())
        try:
            self.store.fail_after, self.store.failing_scopes, self.store.fetch_errors = None, set(), {}
            self.sync()
            fresh.sync()
            assert self.mirror.tree() == fresh.tree()
            assert self.mirror.attempt().status.documents == sum(path.endswith(".md") for path in fresh.tree())
        finally:
            fresh.close()
            self.mirror.close()
            shutil.rmtree(self.folder)


TestSyncing = Syncing.TestCase
TestSyncing.settings = settings(max_examples=40, stateful_step_count=30)
