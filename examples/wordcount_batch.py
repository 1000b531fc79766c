"""Count words a batch at a time. Arrow splits and counts each batch, and the engine adds the batches up.

minihop run examples/wordcount_batch.py README.md
"""

import pyarrow as pa
import pyarrow.compute as pc

import minihop


class WordCount(minihop.Job):
    def batch_mapper(self, lines):
        words = pa.table({"word": pc.list_flatten(pc.ascii_split_whitespace(lines))})
        counts = words.group_by("word", use_threads=False).aggregate([([], "count_all")])
        # Arrow finds an empty word where a line starts or ends with a space.
        counts = counts.filter(pc.not_equal(counts["word"], ""))
        yield from zip(counts["word"].to_pylist(), counts["count_all"].to_pylist(), strict=True)

    def reducer(self, word, counts):
        yield word, sum(counts)

    combiner = reducer
