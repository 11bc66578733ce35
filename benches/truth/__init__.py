"""The parts of accuracy.py, in the order in which a seed passes through them.

plans       what a seed runs
recording   runs it, on Linux's TCP or smoltcp's
captures    reads and writes capture files
cuts        makes the captures that users would have taken
journeys    what happened to each segment on the link
expected    the true loss and RTT for each capture
cases       keeps each cut capture with its truth
scoring     holds the analysis against them
summary     the tables and the targets
"""

from typing import Any

Json = dict[str, Any]
