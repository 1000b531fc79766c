"""The mean of a file of numbers, to within 1%, from a fraction of the file.

minihop run examples/mean.py numbers.txt --stop-at-error 1%
"""

import minihop


class Mean(minihop.Job):
    estimates = "mean"  # A total would be scaled up by the share that is still unread.

    def mapper(self, offset, line):
        yield "mean", (float(line), 1)

    def combiner(self, key, partial_sums):
        totals, counts = zip(*partial_sums, strict=True)
        yield key, (sum(totals), sum(counts))

    def reducer(self, key, partial_sums):
        ((_, (total, count)),) = self.combiner(key, partial_sums)
        yield key, total / count
