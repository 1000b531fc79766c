"""Count words.

minihop run examples/wordcount.py README.md --snapshots 0.25
"""

import minihop


class WordCount(minihop.Job):
    def mapper(self, key, line):
        for word in line.split():
            yield word, 1

    def reducer(self, word, counts):
        yield word, sum(counts)

    combiner = reducer
