"""A continuous query runs its job in halves: panes are mapped and combined, and windows are reduced.

The rule: the job is packed once, so a query runs the code that it began with, whatever is edited meanwhile.
"""

import copy

from minihop.job import Chain
from minihop.shipping.parcel import Packer


class Half(Chain):
    def __init__(self, job: Chain, packer: Packer) -> None:
        super().__init__([job])
        self.packer, self.packed = packer, packer.pack_job(job)
        self.maps = self.reduces = True

    def that(self, maps: bool, reduces: bool) -> Half:
        half = copy.copy(self)
        half.maps, half.reduces = maps, reduces
        return half
