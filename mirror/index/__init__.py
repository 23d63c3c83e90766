"""The search index: a cache of the documents' text and trigrams, which only ever narrows what a search reads."""

from mirror.index.indexer import Indexer
from mirror.index.update import purge_index, update_index

__all__ = ["Indexer", "purge_index", "update_index"]
