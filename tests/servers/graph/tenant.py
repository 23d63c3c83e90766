"""What a tenant holds, how people change it, and who may read what."""

import base64
import threading
import uuid
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from itertools import count

from tests.servers.graph.quirks import Quirks

EVERYONE, INTERNAL = "Everyone", "Everyone except external users"
LIMITED = "sp.limited access"


@dataclass(eq=False)
class User:
    id: str
    upn: str
    mail: str | None
    guest: bool = False
    enabled: bool = True
    aliases: tuple = ()


@dataclass(eq=False)
class Group:
    id: str
    unified: bool = False
    members: list = field(default_factory=list)  # users and groups
    owners: list = field(default_factory=list)


@dataclass(frozen=True)
class Owners:
    group: Group


@dataclass(eq=False)
class SiteGroup:
    id: int
    name: str
    members: list = field(default_factory=list)


@dataclass(frozen=True)
class Grant:
    """To one grantee, or with `link` (its scope) to those who were named or have redeemed it."""

    who: tuple
    role: str = "read"
    link: str | None = None
    blocks_download: bool = False
    expires: datetime | None = None


@dataclass(eq=False)
class Site:
    collection: str
    web: str
    path: str
    name: str
    groups: list
    admins: list
    parent: "Site | None" = None
    owner: User | None = None  # of a OneDrive
    status: int | None = None  # what it answers while it is locked

    @property
    def id(self):
        return f"harbor.example,{self.collection},{self.web}"

    def add_group(self, name, members=()):
        self.groups.append(SiteGroup(3 + len(self.groups), name, list(members)))
        return self.groups[-1]


@dataclass(eq=False, slots=True)
class Node:
    drive: "Drive"
    id: str
    guid: str
    name: str
    parent: "Node | None"
    content: bytes | None = None  # None: a folder
    children: dict = field(default_factory=dict)
    grants: list | None = None  # None: it inherits
    revision: int = 1
    content_revision: int = 1
    deleted: bool = False
    draft: bool = False
    served: bytes | None = None  # what a download gives, where that is not `content`
    facets: dict | None = None
    digest: str | None = None

    def chain(self):
        node = self
        while node:
            yield node
            node = node.parent

    def walk(self):
        yield self
        for child in list(self.children.values()):
            yield from child.walk()

    @property
    def path(self):
        return "/".join(reversed([node.name for node in self.chain() if node.parent]))

    @property
    def effective_grants(self):
        return next(node.grants for node in self.chain() if node.grants is not None)


class Drive:
    def __init__(self, tenant, site, name, grants):
        self.tenant, self.site, self.name, self.segment = tenant, site, name, name
        self.id = f"b!{base64.urlsafe_b64encode(uuid.UUID(tenant.guid()).bytes).decode().rstrip('=')}"
        self.nodes = {}
        self.log = []  # each changed node, and whether its sharing changed
        self.epoch = 0
        self.root = self._new("root", None)
        self.root.grants = list(grants)

    def _new(self, name, parent):
        guid = self.tenant.guid()
        node = Node(self, f"01{guid[:8].upper()}", guid, name, parent)
        self.nodes[node.id] = node
        if parent:
            parent.children[name] = node
        self.touch(node)
        return node

    def touch(self, node, sharing=False):
        node.revision += 1
        if not (sharing and node.parent is None and self.tenant.quirks.silent_root_changes):
            self.log.append((node, sharing))

    def at(self, path):
        """The node at a path; what is missing is made as folders."""
        if isinstance(path, Node):
            return path
        node = self.root
        for name in filter(None, path.split("/")):
            node = node.children.get(name) or self._new(name, node)
        return node

    def write(self, path, content, **attributes):
        node = self.at(path)
        node.content, node.digest = content.encode() if isinstance(content, str) else content, None
        node.content_revision += 1
        for name, value in attributes.items():
            setattr(node, name, value)
        self.touch(node)
        return node

    def move(self, path, new_path):
        node = self.at(path)
        folder, _, name = new_path.rpartition("/")
        del node.parent.children[node.name]
        node.parent, node.name = self.at(folder), name
        node.parent.children[name] = node
        node.content_revision += self.tenant.quirks.rename_bumps_ctag
        self.touch(node)

    def delete(self, path):
        node = self.at(path)
        del node.parent.children[node.name]
        self._mark(node, True, self.tenant.quirks.descendant_tombstones)
        return node

    def restore(self, node):
        node.parent.children[node.name] = node
        self._mark(node, False, self.tenant.quirks.restore_lists_children)

    def _mark(self, node, deleted, list_descendants):
        for each in node.walk():
            each.deleted = deleted
            if each is node or list_descendants:
                self.touch(each)

    def set_grants(self, path, grants):
        """None makes it inherit again."""
        node = self.at(path)
        node.grants = None if grants is None else list(grants)
        self.touch(node, sharing=True)

    def share(self, path, *who, **options):
        """Breaks inheritance, as SharePoint does, and lets the grantees pass through the scopes above."""
        node, grant = self.at(path), Grant(who, **options)
        node.grants = [*node.effective_grants, grant]
        for above in node.chain():
            if above is not node and above.grants is not None:
                above.grants += [each for one in who if (each := Grant((one,), LIMITED)) not in above.grants]
        if not (grant.link and self.tenant.quirks.silent_links):
            self.touch(node, sharing=True)

    def revoke(self, path, who):
        """Takes the grantee off the scopes below too, and reports none of those."""
        node = self.at(path)
        node.grants = list(node.effective_grants)
        for each in node.walk():
            if each.grants is not None:
                left = [replace(grant, who=tuple(one for one in grant.who if one != who)) for grant in each.grants]
                each.grants = [grant for grant in left if grant.who or grant.link]
        self.touch(node, sharing=True)

    def expire_tokens(self):
        self.epoch += 1

    def files(self):
        return [node for node in self.root.walk() if node.content is not None]


class Tenant:
    """Hold `lock` to change it while requests are being served."""

    def __init__(self, quirks=None):
        self.quirks = quirks or Quirks()
        self.lock = threading.RLock()
        self._serial = count(1)
        self.id, self.client_id = self.guid(), self.guid()
        self.rights = {"Sites.FullControl.All", "User.Read.All", "GroupMember.Read.All"}
        self.sharepoint_rights = {"Sites.FullControl.All"}
        self.users, self.groups, self.sites, self.drives = [], [], [], {}

    def guid(self):
        serial = next(self._serial)
        return f"{serial * 2654435761 % 2**32:08x}-0000-4000-8000-{serial:012x}"

    def add_user(self, name, groups=(), guest=False, **attributes):
        mail = f"{name}@partner.example" if guest else f"{name}@harbor.example"
        upn = f"{name}_partner.example#EXT#@harbor.example" if guest else mail
        user = User(**{"id": self.guid(), "upn": upn, "mail": mail, "guest": guest, **attributes})
        self.users.append(user)
        for group in groups:
            group.members.append(user)
        return user

    def add_group(self, members=(), owners=(), unified=False):
        self.groups.append(Group(self.guid(), unified or bool(owners), list(members), list(owners)))
        return self.groups[-1]

    def add_site(self, name, parent=None, owner=None):
        path = f"{parent.path if parent else '/personal' if owner else '/sites'}/{name.lower().replace(' ', '')}"
        shared = (parent.groups, parent.admins) if parent else ([], [owner] if owner else [])
        collection = parent.collection if parent else self.guid()
        self.sites.append(Site(collection, self.guid(), path, name, *shared, parent, owner))
        return self.sites[-1]

    def add_drive(self, site, name="Documents", readers=()):
        drive = Drive(self, site, name, [Grant((who,)) for who in readers])
        self.drives[drive.id] = drive
        return drive

    def is_among(self, user, who):
        match who:
            case Group() | SiteGroup():
                return any(self.is_among(user, member) for member in who.members)
            case Owners(group):
                return user in group.owners
        return who is user or who == EVERYONE or (who == INTERNAL and not user.guest)

    def may_read(self, user, node):
        """Whether the user can find the file and download what the app is served."""
        if not user.enabled or user not in self.users:
            return False
        roles = ("write", "owner") if node.draft else ("read", "write", "owner")
        grantees = list(node.drive.site.admins)
        for grant in node.effective_grants:
            live = grant.expires is None or grant.expires > datetime.now(UTC)
            if live and grant.role in roles and not grant.blocks_download and grant.link != "existingAccess":
                grantees += grant.who
        return any(self.is_among(user, who) for who in grantees)
