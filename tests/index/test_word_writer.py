"""The word index, made many documents at a time, agrees with taking each passage's words one by one."""

import random
from collections import defaultdict

import pytest

from mirror.index.text import Text, passages
from mirror.index.word_writer import words_of
from mirror.index.words import tokenize, width_of
from mirror.store.document import Header, compose

# Words that are alike in their first 8 or 16 bytes, and everything that joins, parts or hides words.
PIECES = [
    *("abcdefgh", "abcdefghijklmnop", "a", "b", "Foo", "12", "é", "ß", "日本語", "™", "😀", "⟦page 1⟧", "<br>", "\0"),
    *("-", "- ", " ", " ", "  ", "\n", "\n\n", ". ", "\N{SOFT HYPHEN}", "\N{HYPHEN}"),
]


def document(number, body):
    return Text(f"docs/{number}.md", "", compose(Header(id="", title="", status="ok", sha256="0"), body))


def random_body(rng, pieces):
    return "".join(rng.choices(PIECES, k=pieces))


@pytest.mark.parametrize(("seed", "longest"), [(0, 20), (1, 2000), (2, 60_000)])
def test_every_word_is_where_the_tokenizer_puts_it(seed, longest):
    rng = random.Random(seed)
    texts = [document(number, random_body(rng, rng.randrange(longest))) for number in range(9)]
    expected, starts, position = defaultdict(list), [], 0
    for number, text in enumerate(texts):
        starts.append(position)
        expected[str(number)].append(2 * position)
        position += 3  # the label: its name, and a gap after that and after the empty title
        for passage in passages(text.data):
            starts.append(position)
            for word, offset, width in (tokens := tokenize(text.data[passage])):
                expected[word].append(2 * (position + offset) + width - 1)
            position += width_of(tokens)
        position += 1

    index = words_of(texts)
    assert index.passage_starts.tolist() == [*starts, position]
    for word, occurrences in expected.items():
        assert index.occurrences(word, inflected=False).tolist() == sorted(occurrences), word


def test_a_sketch_depends_on_its_own_document_alone():
    rng = random.Random(0)
    bodies = [" ".join(f"w{rng.randrange(10**6)}" for _ in range(words)) for words in (40, 11, 40_000, 0, 12, 9000)]
    texts = [document(number, body) for number, body in enumerate(bodies)]
    together = words_of(texts).sketches.tolist()
    assert together == [words_of([text]).sketches[0].tolist() for text in texts]
    assert list(map(any, together)) == [True, False, True, False, True, True]
