"""The search index: a cache of the documents' text, trigrams, words and vectors. It knows nothing of callers."""
