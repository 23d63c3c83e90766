"""A seeded site of any size, and seeded changes to it."""

import random

from tests.servers.confluence.site import BELONGINGS, SYNC, USERS, Site

_WORDS = ["pump", "valve", "seal", "torque", "batch", "audit", "supplier", "flange", "gauge", "order", "shift", "check"]
_TEAMS = ["buyers", "plant leads", "quality", "r&d/lab"]


def _words(rng, count):
    return " ".join(rng.choices(_WORDS, k=count))


def _body(rng):
    rows = "".join(f"<tr><td>{_words(rng, 2)}</td><td>{rng.randrange(9999)}</td></tr>" for _ in range(5))
    return (
        f"<h2>{_words(rng, 3)}</h2><p>{_words(rng, 90)} <strong>{_words(rng, 2)}</strong>&nbsp;{_words(rng, 60)}</p>"
        f"<ul>{''.join(f'<li>{_words(rng, 8)}</li>' for _ in range(4))}</ul>"
        f"<table><tbody><tr><th>Part</th><th>Count</th></tr>{rows}</tbody></table>"
    )


def _people(site):
    return [name for name in site.users if name != SYNC]


def _someone(site, rng):
    return {"users": rng.sample(_people(site), rng.randint(0, 2)), "groups": rng.sample(_TEAMS, rng.randint(1, 2))}


def _add_page(site, rng, where, type="page"):
    return site.add(where, f"{_words(rng, 2).capitalize()} {len(site.nodes)}", _body(rng), type)


def _attach(site, rng, page):
    name = f"notes {len(site.nodes)}.txt"
    site.attach(page, name, _words(rng, 150).encode())
    return name


def _comment(site, rng, page):
    site.comment(page, f"<p>{_words(rng, 15)}</p>", author=rng.choice(_people(site)))


def generate(pages, *, seed=0, spaces=1, users=20, attachments=0.5, comments=0.5, restricted=0.03, folders=0.0):
    """The last four are shares of the pages; only Cloud has folders. The users are `user0`, `user1` and so on."""
    rng, site = random.Random(seed), Site()
    for team in _TEAMS:
        site.groups[team] = set()
    for number in range(users):
        site.add_user(f"user{number}", [USERS, *rng.sample(_TEAMS, 2)])
    parents = []
    for number in range(spaces):
        site.add_space(key := f"S{number}")
        parents.append(home := _add_page(site, rng, key))
        site.spaces[key].homepage = home.id
    for _ in range(pages - spaces):
        parent = rng.choice(parents)
        if rng.random() < folders:
            parents.append(parent := site.add(parent, f"Folder {len(site.nodes)}", type="folder"))
        parents.append(page := _add_page(site, rng, parent))
        if rng.random() < restricted:
            site.restrict(rng.choice([page, parent]) if parent.parent else page, **_someone(site, rng))
        if rng.random() < attachments:
            name = _attach(site, rng, page)
            page.bodies[-1] += f'<p><ac:link><ri:attachment ri:filename="{name}"/></ac:link></p>'
        if rng.random() < comments:
            _comment(site, rng, page)
    return site


def change_at_random(site, rng):
    """Makes one change to a generated site, and returns its name."""
    with site.lock:
        live = [node for node in site.nodes.values() if node.status == "current"]
        tree = [node for node in live if node.type not in (*BELONGINGS, "blogpost")]
        pages = [node for node in live if node.type in ("page", "blogpost")]
        key, user = rng.choice(list(site.spaces)), site.users[rng.choice(_people(site))]
        if not tree or not pages:
            _add_page(site, rng, key)
            return "add"
        node, page, anything = rng.choice(tree), rng.choice(pages), rng.choice(live)

        def move():
            below = {each.id for each in site.subtree(node)}
            site.move(node, rng.choice([key, *(each for each in tree if each.id not in below)]))

        def edit():
            text = _words(rng, 20)
            site.edit(anything, text.encode() if anything.type == "attachment" else f"<p>{text}</p>")

        def restore():
            gone = [each for each in site.nodes.values() if each.status != "current"]
            back = rng.choice(gone or live)
            if all(above.status != "trashed" for above in site.ancestors(back)):
                site.update(back, status="current")

        changes = {
            "add": lambda: _add_page(site, rng, node),
            "post": lambda: _add_page(site, rng, key, "blogpost"),
            "edit": edit,
            "rename": lambda: site.edit(page, title=f"{_words(rng, 2)} {rng.randrange(9999)}"),
            "label": lambda: site.update(page, labels=rng.sample(_WORDS, 2)),
            "attach": lambda: _attach(site, rng, page),
            "comment": lambda: _comment(site, rng, page),
            "move": move,
            "trash": lambda: site.remove(anything) if len(site.subtree(anything)) < 5 else None,
            "archive": lambda: site.update(page, status="archived"),
            "restore": restore,
            "restrict": lambda: site.restrict(rng.choice([node, page]), **_someone(site, rng)),
            "hide": lambda: site.restrict(page, users=[user.name], keep_sync=False),
            "lift": lambda: site.restrict(rng.choice([each for each in live if each.restriction] or [node])),
            "viewers": lambda: site.set_viewers(key, **rng.choice([_someone(site, rng), {"groups": [USERS]}])),
            "join": lambda: site.set_member(rng.choice([USERS, *_TEAMS]), user.name),
            "leave": lambda: site.set_member(rng.choice([USERS, *_TEAMS]), user.name, member=False),
            "deactivate": lambda: site.update(user, active=not user.active),
        }
        name = rng.choice(list(changes))
        changes[name]()
        return name
