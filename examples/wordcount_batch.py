"""Count words several times faster, by giving Arrow many lines at once.

minihop run examples/wordcount_batch.py README.md
"""

import pyarrow.compute as pc

import minihop


class WordCount(minihop.Job):
    def batch_mapper(self, lines):
        counted = pc.value_counts(pc.list_flatten(pc.ascii_split_whitespace(lines)))
        for word, count in zip(*(column.to_pylist() for column in counted.flatten()), strict=True):
            if word:  # Arrow finds an empty word where a line starts or ends with a space.
                yield word, count

    def reducer(self, word, counts):
        yield word, sum(counts)

    combiner = reducer
