"""The most frequent words, by two chained jobs. With snapshots, the list refines as the input is read.

minihop run examples/top_words.py README.md --snapshots 0.1 --set k=5
"""

import heapq

import minihop


class Count(minihop.Job):
    def mapper(self, offset, line):
        for word in line.lower().split():
            yield word, 1

    def reducer(self, word, counts):
        yield word, sum(counts)

    combiner = reducer


class Top(minihop.Job):
    k = 10

    def mapper(self, word, count):
        yield None, (count, word)

    def combiner(self, key, candidates):
        for candidate in heapq.nlargest(self.k, candidates):
            yield key, candidate

    def reducer(self, key, candidates):
        for count, word in heapq.nlargest(self.k, candidates):
            yield word, count


top_words = minihop.chain(Count(), Top())
