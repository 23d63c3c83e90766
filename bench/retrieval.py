"""How often search puts the right document among the first ten, beside plain BM25, on questions that people asked.

The folder holds `documents.jsonl.xz`, with a `path` and a `text` on each line, and `questions.jsonl`, with a
`question`, its `gold` paths and its `kind`. A figure is the mean of the kinds' means.
"""

import argparse
import json
import lzma
import math
import re
import statistics
import subprocess
import sys
import tempfile
from collections import Counter, defaultdict
from collections.abc import Callable
from contextlib import closing
from pathlib import Path
from typing import Any

import Stemmer
import yaml

from bench.report import report
from bench.serving import mirror_command
from mirror.config import load_config
from mirror.index.embedder import Embedder
from mirror.read import ReadTool
from mirror.read.caller import local_caller
from mirror.store.record import Store

DEFAULT_FOLDER = Path(__file__).parents[2] / "shared" / "retrieval"
MODEL = "Xenova/all-MiniLM-L6-v2"
USUAL_STOP_WORDS = """a an and are as at be but by for if in into is it no not of on or such that the their then there
these they this to was will with"""

Ranker = Callable[[str], list[str]]


def plain_bm25(texts: dict[str, str]) -> Ranker:
    """Over whole documents, with k1 1.2, b 0.75 and the English Snowball stemmer."""
    stemmer, stop_words = Stemmer.Stemmer("english"), set(USUAL_STOP_WORDS.split())

    def terms(text: str) -> list[str]:
        return list(stemmer.stemWords([word for word in re.findall(r"\w+", text.lower()) if word not in stop_words]))

    holders: defaultdict[str, dict[str, int]] = defaultdict(dict)
    lengths = {}
    for path, text in texts.items():
        lengths[path] = len(found := terms(text))
        for term, count in Counter(found).items():
            holders[term][path] = count
    mean = statistics.mean(lengths.values())

    def rank(question: str) -> list[str]:
        scores: defaultdict[str, float] = defaultdict(float)
        for term in dict.fromkeys(terms(question)):
            rarity = math.log(1 + (len(texts) - len(holders[term]) + 0.5) / (len(holders[term]) + 0.5))
            for path, count in holders[term].items():
                scores[path] += rarity * count / (count + 1.2 * (0.25 + 0.75 * lengths[path] / mean))
        return sorted(scores, key=lambda path: (-scores[path], path))[:10]

    return rank


def figures(rank: Ranker, questions: list[dict[str, Any]]) -> tuple[float, float]:
    """Recall and nDCG of the first ten paths. So a near copy takes a place here, though in the answer it does not."""
    by_kind = defaultdict(list)
    for each in questions:
        places = [place for place, path in enumerate(rank(each["question"])[:10]) if path in each["gold"]]
        gain, ideal = (sum(1 / math.log2(n + 2) for n in ranks) for ranks in (places, range(len(each["gold"][:10]))))
        by_kind[each["kind"]].append((len(places) / len(each["gold"]), gain / ideal))
    recall, ndcg = (
        statistics.mean(statistics.mean(row[n] for row in kind) for kind in by_kind.values()) for n in (0, 1)
    )
    return recall, ndcg


def our_figures(folder: Path, model: str | None, questions: list[dict[str, Any]]) -> tuple[float, float]:
    source = {"id": "docs", "type": "folder", "path": "source", "readers": ["everyone"]}
    (folder / "mirror.yaml").write_text(yaml.safe_dump({"sources": [source], "search": {"model": model}}))
    if model is None:
        subprocess.run(mirror_command(folder, "sync"), check=True, stdout=sys.stderr)
    config = load_config(folder / "mirror.yaml")
    with Store(config.data_dir) as store, closing(Embedder(config, store)) as embedder:
        embedder.start()
        embedder.wait()
        tool, caller = ReadTool(config, store), local_caller(config, "reader")

        def rank(question: str) -> list[str]:
            answer = tool.call(caller, {"op": "search", "query": question[:4000]})
            if answer.status not in ("ok", "empty") or "; incomplete" in answer.text.rpartition("\n")[2]:
                sys.exit(embedder.problem or answer.text[-500:])
            return [path.removeprefix("docs/") for path in answer.paths]

        return figures(rank, questions)


def measure(given: Path, scratch: Path, model: str | None) -> bool:
    with lzma.open(given / "documents.jsonl.xz", "rt", encoding="utf-8") as lines:
        texts = {document["path"]: document["text"] for document in map(json.loads, lines)}
    with (given / "questions.jsonl").open(encoding="utf-8") as lines:
        questions = list(map(json.loads, lines))
    for path, text in texts.items():
        if not (file := scratch / "source" / path).exists():
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_text(text, encoding="utf-8")
    peer, met = figures(plain_bm25(texts), questions), []
    cases = [("by words", None, (0.90, 0.81)), *([(f"with {model}", model, (0.95, 0.86))] if model else [])]
    for case, used, targets in cases:
        ours = our_figures(scratch, used, questions)
        for name, value, target, plain in zip(("recall@10", "nDCG@10"), ours, targets, peer, strict=True):
            met.append(report(f"{name} {case}", value, at_least=target, unit="", detail=f"plain BM25 {plain:.3f}"))
    return all(met)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", nargs="?", type=Path, default=DEFAULT_FOLDER)
    parser.add_argument("--model", default=MODEL, help="as for `search.model`, or `none`")
    parser.add_argument("--keep", type=Path, help="a folder in which the mirror and its vectors stay for the next run")
    arguments = parser.parse_args()
    if not (arguments.folder / "questions.jsonl").exists():
        print(f"Skipped, as {arguments.folder} holds no questions. Name a folder that does.")
        return
    with tempfile.TemporaryDirectory() as scratch:
        model = None if arguments.model == "none" else arguments.model
        sys.exit(0 if measure(arguments.folder, (arguments.keep or Path(scratch)).absolute(), model) else 1)


if __name__ == "__main__":
    main()
