"""What a cycle still revokes, and never widens or deletes, when part of it fails or the tenant changes under it."""

from tests.servers.graph.routing import Reply, error

DOWN = error(503, headers={"Retry-After": "0"})


def test_a_broken_delta_holds_back_no_departure_from_a_site_group_and_lets_nobody_join(harbor, server):
    visitors = harbor.site.add_group("Visitors", [harbor.eve])
    harbor.drive.share("", visitors)
    harbor.drive.write("plan.txt", "text")
    harbor.configure(permission_sweep="0s")
    harbor.sync()
    visitors.members[:] = [harbor.gus]
    with server.intercept("delta", DOWN):
        assert harbor.attempt().needs_attention
    assert [harbor.sees(user) for user in (harbor.ann, harbor.eve, harbor.gus)] == [{"plan"}, set(), set()]
    harbor.sync()
    assert harbor.sees(harbor.gus) == {"plan"}


def test_a_site_group_that_keeps_failing_holds_back_no_other(harbor, server):
    broken, sound = harbor.site.add_group("Broken", [harbor.ann]), harbor.site.add_group("Sound", [harbor.eve])
    harbor.site.admins.append(harbor.gus)
    deleted = harbor.site.add_group("Deleted", [harbor.eve])
    for group in (broken, sound, deleted):
        harbor.drive.share("", group)
    harbor.drive.write("plan.txt", "text")
    harbor.configure(permission_sweep="0s")
    harbor.sync()
    sound.members.clear()
    harbor.site.groups.remove(deleted)
    harbor.site.admins.clear()
    unfinishable = Reply(200, {"value": [], "odata.nextLink": f"{server.urls['download']}/never/asked"})
    with server.intercept("site_group", unfinishable, matching=f"getbyid({broken.id})"):
        assert harbor.attempt().needs_attention
    assert [harbor.sees(user) for user in (harbor.ann, harbor.eve, harbor.gus)] == [{"plan"}, set(), set()]


def test_text_of_a_later_library_never_meets_a_site_group_as_read_for_an_earlier_one(harbor, server, tenant):
    tenant.quirks.empty_pages = True
    visitors = harbor.site.add_group("Visitors", [harbor.eve])
    drives = [harbor.drive, tenant.add_drive(harbor.site, "Other")]
    for drive in drives:
        drive.share("", visitors)
    plans = [drive.write("plan.txt", "text") for drive in drives]
    harbor.sync()
    tenant.quirks.page_size = 1
    for plan in plans:
        plan.drive.write(plan, "still for all")

    def leave_and_edit(request):
        if server.counts["site_group"] and visitors.members:
            visitors.members.clear()
            [plan] = [plan for plan in plans if plan.drive.id[2:] in request.path]
            plan.drive.write(plan, "not for Eve")

    with server.intercept("delta", leave_and_edit):
        harbor.sync()
    assert harbor.mirror.git("grep", "-l", "not for Eve", "main")
    assert harbor.sees(harbor.eve) == set()


def test_an_entry_that_cannot_be_understood_fails_its_library_alone(harbor, tenant):
    drives = [harbor.drive, tenant.add_drive(harbor.site, "Other", readers=[harbor.ann, harbor.bob])]
    for drive in drives:
        drive.write(f"{drive.name}.txt", "text")
    harbor.sync()
    for drive in drives:
        drive.revoke("", harbor.bob)
        drive.write("odd.txt", "text", facets={"parentReference": {}})
    status = harbor.attempt()
    assert status.error is None and len(status.problems) == 2
    assert (harbor.sees(harbor.ann), harbor.sees(harbor.bob)) == ({"Documents", "Other"}, set())


def test_a_site_that_changed_its_address_survives_the_search_for_a_deleted_library(harbor, tenant):
    library = tenant.add_drive(tenant.add_site("Other"), readers=[harbor.ann])
    library.write("lost.txt", "text")
    harbor.drive.write("kept.txt", "text")
    harbor.sync()
    harbor.site.path = "/sites/haven"
    del tenant.drives[library.id]
    harbor.sync()
    assert harbor.sees(harbor.ann) == {"kept"}


def test_readers_that_stood_in_for_permissions_are_not_widened_before_these_are_read(harbor, server):
    harbor.drive.write("plan.txt", "text")
    harbor.configure(permissions="ignore", readers=[f"user:{harbor.ann.id}"])
    harbor.sync()
    harbor.configure(readers=["everyone"])
    with server.intercept("delta", DOWN):
        assert harbor.attempt().needs_attention
    assert harbor.sees(harbor.eve) == set()
    harbor.sync()
    assert (harbor.sees(harbor.bob), harbor.sees(harbor.eve)) == ({"plan"}, set())
