import os
import subprocess

import pytest

from tests.support.folders import unlistable


@pytest.fixture
def share(tmp_path):
    for path in ("open.txt", "HR/pay.txt", "HR/rota/may.txt"):
        (tmp_path / "share" / path).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "share" / path).write_text(f"words of {path}")
    return tmp_path / "share"


@pytest.fixture
def mirror(make_mirror, share):
    rules = [{"match": "hr/**", "readers": ["group:hr"]}]
    mirror = make_mirror({"id": "f", "type": "folder", "path": str(share), "readers": ["everyone"], "rules": rules})
    mirror.sync()
    return mirror


@pytest.mark.parametrize(
    "match",
    [
        "hr/**",
        "HR",
        "hr/",
        "/hr/**",
        "./hr/**",
        "HR\\**",
        "{legal, hr}/**",
        "**/hr/**",
        "h*/",
        "**/h?",
        "hr/**/*.txt.md",
    ],
)
def test_a_rule_covers_its_folder_however_it_is_spelled(mirror, match):
    mirror.configure(rules=[{"match": match, "readers": ["group:hr"]}])
    mirror.sync()
    assert mirror.visible("ann") == ["f/open.txt.md"]


def test_brackets_and_accents_in_a_rule_are_plain_text(mirror, share):
    (share / "HR").rename(share / "[Geha\u0308lter]")
    mirror.configure(rules=[{"match": "[GEHÄLTER]/**", "readers": []}])
    mirror.sync()
    assert mirror.visible("ann") == ["f/open.txt.md"]


def test_the_last_matching_rule_wins(mirror):
    mirror.configure(rules=[{"match": "hr/**", "readers": []}, {"match": "hr/rota/**", "readers": ["user:ann"]}])
    mirror.sync()
    assert mirror.visible("ann") == ["f/HR/rota/may.txt.md", "f/open.txt.md"]


@pytest.mark.parametrize("state_lost", [False, True])
def test_renaming_a_rules_folder_withholds_new_paths_until_the_rule_changes(mirror, share, state_lost):
    (share / "HR").rename(share / "People")
    for edit in ("first edit", "the second edit"):
        (share / "open.txt").write_text(edit)
        if state_lost:
            mirror.forget_state()
        assert "'hr/**' names is gone" in mirror.attempt().status.problems[0]
        assert mirror.visible("ann", ["hr"]) == mirror.find("ann", edit) == ["f/open.txt.md"]
    mirror.configure(rules=[{"match": "people/**", "readers": ["group:hr"]}])
    mirror.sync()
    assert (len(mirror.visible("ann")), len(mirror.visible("ann", ["hr"]))) == (1, 3)


def test_links_special_files_litter_and_the_mirror_itself_are_left_out(make_mirror, share, tmp_path):
    (tmp_path / "outside").mkdir()
    (tmp_path / "outside" / "secret.txt").write_text("secret")
    (share / "link.txt").symlink_to(tmp_path / "outside" / "secret.txt")
    (share / "linked").symlink_to(tmp_path / "outside")
    os.mkfifo(share / "pipe.txt")
    for name in ("~$open.docx", "Thumbs.db", ".DS_Store", ".~lock.a.odt#", "old.BAK"):
        (share / name).write_text("litter")
    source = {"id": "f", "type": "folder", "path": str(share), "readers": ["everyone"], "exclude": ["*.bak", "hr/rota"]}
    mirror = make_mirror(source)
    mirror.data = share / "data"
    mirror.settings["data_dir"] = str(mirror.data)
    mirror.save()
    assert "2 skipped" in mirror.attempt().status.notices[0]
    assert mirror.visible("ann") == ["f/HR/pay.txt.md", "f/open.txt.md"]


@pytest.mark.parametrize("mount_point_stays", [False, True])
def test_a_missing_or_unmounted_root_deletes_nothing(mirror, share, tmp_path, mount_point_stays):
    head = mirror.head()
    share.rename(tmp_path / "elsewhere")
    if mount_point_stays:
        share.mkdir()
        (share / ".DS_Store").touch()
    for _ in range(2):
        assert "nothing was deleted" in mirror.attempt().status.error
        assert mirror.head() == head
        mirror.forget_state()


def test_an_emptied_root_is_mirrored_once_that_is_allowed(mirror, share, tmp_path):
    share.rename(tmp_path / "elsewhere")
    share.mkdir()
    mirror.configure(allow_empty=True, rules=[])
    mirror.sync()
    assert mirror.visible("ann") == []


@pytest.mark.parametrize("state_lost", [False, True])
def test_a_folder_that_cannot_be_listed_is_kept_while_the_rest_goes_on(mirror, share, state_lost):
    if state_lost:
        mirror.forget_state()
    (share / "open.txt").rename(share / "moved.txt")
    with unlistable(share / "HR"):
        assert "Cannot list HR: Permission denied" in mirror.attempt().status.problems[0]
    assert mirror.visible("ann", ["hr"]) == ["f/HR/pay.txt.md", "f/HR/rota/may.txt.md", "f/moved.txt.md"]
    assert "source f is stale" in mirror.call("ann", "ls").text


@pytest.mark.parametrize("state_lost", [False, True])
def test_an_edit_that_keeps_size_and_date_arrives(mirror, share, state_lost):
    if state_lost:
        mirror.forget_state()
    before = (share / "open.txt").stat()
    (share / "open.txt").write_text("WORDS OF open.txt")
    os.utime(share / "open.txt", ns=(before.st_atime_ns, before.st_mtime_ns))
    mirror.sync()
    assert mirror.find("ann", "WORDS OF")


def test_a_name_that_is_not_utf8_is_mirrored(mirror, share):
    (share / os.fsdecode(b"caf\xe9.txt")).write_text("latin")
    (share / "caf\\xe9.txt").write_text("look-alike")
    mirror.sync()
    assert mirror.find("ann", "latin") and mirror.find("ann", "look-alike")


@pytest.mark.parametrize("state_lost", [False, True])
def test_a_renamed_file_is_not_rendered_again(mirror, share, state_lost):
    (share / "orders.csv").write_text("part,qty\n" + "seal,4\n" * 50_000)
    mirror.sync()
    (share / "orders.csv").rename(share / "renamed.csv")
    if state_lost:
        mirror.forget_state()
    (share / "new.csv").write_text("part,qty\n" + "pump,4\n" * 50_000)
    mirror.settings["render"] = {"max_memory_mb": 1}  # so that any render fails
    mirror.save()
    mirror.attempt()
    assert mirror.header("f/new.csv.md")["status"] != "ok"
    assert mirror.header("f/renamed.csv.md")["status"] == "ok"


def test_a_rules_folder_that_moves_during_the_listing_stays_closed(mirror, share):
    (share / "Archive").mkdir()

    def move(*_):
        if (share / "HR").exists():
            (share / "HR").rename(share / "Archive" / "HR")

    assert mirror.attempt(progress=move).status.problems
    assert mirror.visible("ann") == ["f/open.txt.md"]


def test_only_a_new_match_or_note_ends_the_withholding(mirror, share):
    (share / "HR").rename(share / "People")
    mirror.attempt()
    (share / "HR").mkdir()
    mirror.configure(rules=[{"match": "hr/**", "readers": ["user:ines"]}])
    assert mirror.attempt().status.problems
    assert mirror.visible("ann") == ["f/open.txt.md"]
    mirror.configure(rules=[{"match": "hr/**", "readers": ["user:ines"], "note": "People is open to all"}])
    mirror.sync()
    assert len(mirror.visible("ann")) == 3


def test_a_rule_that_applies_to_nothing_is_pointed_out_until_it_does(mirror, share):
    mirror.configure(rules=[{"match": "hr/**", "readers": []}, {"match": "*.key.txt", "readers": []}])
    for _ in range(2):
        [notice] = mirror.attempt().status.notices
        assert "apply to no document: '*.key.txt'." in notice
    (share / "a.key.txt").write_text("text")
    assert mirror.attempt().status.notices == []


@pytest.mark.parametrize("pattern", ["[GEHÄLTER]", "./HR/[gehälter]/", "hr\\[*"])
def test_exclude_is_spelled_like_a_rule(mirror, share, pattern):
    (share / "HR" / "rota").rename(share / "HR" / "[Geha\u0308lter]")
    mirror.configure(exclude=[pattern])
    mirror.sync()
    assert mirror.visible("ann", ["hr"]) == ["f/HR/pay.txt.md", "f/open.txt.md"]


def test_the_config_and_its_secrets_are_not_mirrored(make_mirror):
    source = {"id": "f", "type": "folder", "path": ".", "readers": ["everyone"]}
    mirror = make_mirror(source, auth={"tokens": [{"user": "ines", "token": "file:token.txt"}]})
    for name in ("token.txt", "note.txt"):
        (mirror.folder / name).write_text("text")
    mirror.sync()
    assert mirror.visible("ann") == ["f/note.txt.md"]


@pytest.mark.parametrize("mounted", ["", "HR"])
def test_a_file_system_that_is_no_longer_mounted_deletes_nothing(mirror, share, mounted):
    mirror.configure(rules=[])
    if subprocess.run(
        ["mount", "-t", "tmpfs", "-o", "size=1m", "none", share / mounted], capture_output=True
    ).returncode:
        pytest.skip("needs the right to mount")
    try:
        (share / mounted / "remote.txt").write_text("remote words")
        mirror.attempt()
    finally:
        subprocess.run(["umount", share / mounted], check=True)
    status = mirror.attempt(full=True).status
    assert "mount" in (status.error or status.problems[0])
    assert mirror.find("ann", "remote words", ["hr"])
