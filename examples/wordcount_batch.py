"""Count words several times faster, by giving Arrow many lines at once.

minihop run examples/wordcount_batch.py README.md
"""

import pyarrow.compute as pc

import minihop


class WordCount(minihop.Job):
    def batch_mapper(self, lines):
        words, counts = pc.value_counts(pc.list_flatten(pc.ascii_split_whitespace(lines))).flatten()
        # Arrow finds an empty word where a line starts or ends with a space.
        real = pc.binary_length(words).cast("bool")
        yield from zip(words.filter(real).to_pylist(), counts.filter(real).to_pylist(), strict=True)

    def reducer(self, word, counts):
        yield word, sum(counts)

    combiner = reducer
