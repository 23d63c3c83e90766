import unicodedata
from urllib.parse import unquote

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from mirror.store import names
from mirror.store.document import Header, body_of, compose, header_of

TEXT = (
    st.text(min_size=1) | st.text(alphabet='.%~ 4aA/\\:-#"\n\u0301\u200c', min_size=1) | st.sampled_from(["no", "1e3"])
)


@pytest.mark.parametrize(
    ("name", "stem"),
    [
        ("CoC 4471.pdf", "CoC 4471.pdf"),
        ("notes.md", "notes"),
        ("100% done", "100% done"),
        ("a%20b", "a%2520b"),
        (".git", "%2Egit"),
        ("..", "%2E."),
        ("GIT~1", "%47IT~1"),
        ("nul.txt", "%6Eul.txt"),
        ("AGENTS.md", "%41GENTS"),
        ("a/b:c", "a%2Fb%3Ac"),
    ],
)
def test_a_documents_stem(name, stem):
    assert names.stem(name, document=True) == stem


def test_a_folder_cannot_pass_for_a_document_or_a_tag():
    assert [names.folder_name(name) for name in ("a.md", "a.MD.acl", "a.", "a")] == [
        "a%2Emd",
        "a.MD%2Eacl",
        "a%2E",
        "a",
    ]


@given(TEXT)
def test_escaping_is_reversible(name):
    escaped = names.folder_name(names.stem(name, document=False))
    assert unquote(escaped) == unicodedata.normalize("NFC", name)
    assert escaped[0] not in ". " and escaped[-1] not in ". " and not set(escaped) & set('/\\:"\n\0')


@given(st.text(min_size=1), st.integers(1, 300))
def test_no_name_outgrows_a_file_system(piece, times):
    assert len(names.distinct(names.stem(piece * times, document=True), "id").encode()) + len(".md.acl") <= 255


@given(TEXT, TEXT)
def test_a_header_is_yaml_that_no_title_or_body_can_break(title, body):
    header = Header(id=title, title=title, status="ok", flags=("hidden-text",))
    document = compose(header, f"---\nstatus: forged\n---\n{body}\n")
    assert header_of(document) == header
    assert body_of(document) == f"---\nstatus: forged\n---\n{body}\n"
    parsed = yaml.safe_load(document.decode().split("\n---\n")[0])
    assert parsed == {"id": title, "title": title, "status": "ok", "flags": ["hidden-text"]}
