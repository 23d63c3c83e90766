"""The mirror against the stand-in's own judgement of who may read what."""

import os
import random
from contextlib import closing

import pytest

from tests.adapters.sharepoint.harbor import Mirrored
from tests.servers.graph import GraphServer, Quirks
from tests.servers.graph.generate import Changes, generate

SEEDS = range(int(os.environ.get("SHAREPOINT_SEEDS", 2)))


def files(tenant):
    return {
        f"sp/{drive.site.name}/{drive.name}/{node.path}.md": node
        for drive in tenant.drives.values()
        for node in drive.files()
    }


def compare(mirrored, *, exact):
    tenant, present = mirrored.tenant, files(mirrored.tenant)
    assert {path for path in mirrored.mirror.tree() if path.startswith("sp/") and path.endswith(".md")} == set(present)
    for user in tenant.users:
        allowed = {path for path, node in present.items() if tenant.may_read(user, node)}
        seen = mirrored.paths(user)
        assert seen == allowed if exact else seen <= allowed, user.upn


def run(make_mirror, seed, quirks, kinds, *, exact, rights=None, **keys):
    tenant = generate(files=10, scopes=4, sites=2, users=4, files_per_folder=2, seed=seed, quirks=quirks)
    tenant.rights = rights or tenant.rights
    for node in list(files(tenant).values())[::4]:
        node.draft = True
    changes = Changes(tenant, seed)
    with (
        GraphServer(tenant, throttle=0.02, retry_after=0, seed=seed) as server,
        closing(Mirrored(server, make_mirror, **keys)) as mirrored,
    ):
        for _ in range(6):
            mirrored.attempt()
            compare(mirrored, exact=exact)
            for _ in range(6):
                changes.step(kinds)
        mirrored.attempt()
        for path, node in files(tenant).items():
            assert node.content.decode() in mirrored.mirror.text(path)
    assert server.violations == []


@pytest.mark.parametrize("seed", SEEDS)
def test_the_delta_alone_keeps_up_with_every_reported_change(make_mirror, seed):
    silent = ("silent_links", "silent_root_changes", "hide_redeemers", "hide_limited_access", "refuse_owned_objects")
    quirks = Quirks.random(random.Random(seed), **dict.fromkeys(silent, False))
    run(make_mirror, seed, quirks, Changes.REPORTED, exact=True)


@pytest.mark.parametrize("seed", SEEDS)
def test_a_sweep_leaves_nobody_with_more_whatever_graph_keeps_quiet(make_mirror, seed):
    quirks = Quirks.random(random.Random(seed), silent_links=True)
    run(make_mirror, 1000 + seed, quirks, Changes.REPORTED + Changes.UNREPORTED, exact=False, permission_sweep="0s")


@pytest.mark.parametrize("seed", SEEDS[::2])
def test_a_sweep_is_exact_where_graph_shows_every_grant(make_mirror, seed):
    quirks = Quirks.random(random.Random(seed), silent_links=False, hide_redeemers=False, refuse_owned_objects=False)
    run(make_mirror, 2000 + seed, quirks, Changes.REPORTED + Changes.UNREPORTED, exact=True, permission_sweep="0s")


@pytest.mark.parametrize("seed", SEEDS[::2])
def test_fewer_rights_never_grant_more(make_mirror, seed):
    rights, kinds = {"Sites.Read.All", "User.Read.All", "GroupMember.Read.All"}, Changes.REPORTED + Changes.UNREPORTED
    quirks = Quirks.random(random.Random(seed))
    run(make_mirror, 3000 + seed, quirks, kinds, exact=False, rights=rights, secret=True, permission_sweep="0s")
