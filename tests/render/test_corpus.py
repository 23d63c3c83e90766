"""Real files that need no OCR. Skipped where the corpus is absent."""

import json
from pathlib import Path

import pytest

CORPUS = Path(__file__).parents[3] / "shared" / "corpus"
EXPECTED = json.loads((CORPUS / "expect.json").read_text("utf-8")) if CORPUS.is_dir() else {}
NAMES = [name for name, it in EXPECTED.items() if it["needs"] != "ocr"]


@pytest.mark.parametrize("name", NAMES)
def test_expected_strings(render, name):
    expected = EXPECTED[name]
    result = render((CORPUS / name).read_bytes(), name.rpartition(".")[2])
    body = " ".join(result.body.casefold().split())
    assert ("password" in (result.reason or "")) == (expected["needs"] == "unreadable")
    assert [text for text in expected["contains"] if text.casefold() not in body] == []
    assert [text for text in expected.get("absent", ()) if text.casefold() in body] == []


@pytest.mark.skipif(not EXPECTED, reason="no corpus")
def test_arabic_ligatures_are_in_order(render):
    assert "الإنتاجية" in render((CORPUS / "pdf/right_to_left_01.pdf").read_bytes(), "pdf").body
