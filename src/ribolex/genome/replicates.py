"""Which peaks mark one locus, and which replicate each came from."""

import re

from ribolex.core.arrays import Ints, Texts, label_codes
from ribolex.core.intervals import Chains
from ribolex.core.partitions import components

_REPLICATE = re.compile(r"(?<![a-z])rep(?:licate)?[_-]?0*(\d+)", re.IGNORECASE)


def clusters(peaks: Chains, distance: int) -> Ints:
    """Number the runs of peaks whose blocks lie at most `distance` apart, from 0."""
    runs = peaks.blocks.widen(0, distance).union()
    run_of_block = runs.find(peaks.blocks.starts)
    run_of_peak = run_of_block[peaks.offsets[:-1]]
    if len(run_of_block) == len(peaks):
        return run_of_peak
    # A spliced peak ties together the runs on both sides of its junction.
    return components(len(runs), run_of_block, run_of_peak[peaks.owners])[run_of_peak]


def replicate_numbers(files: Ints, names: Texts) -> Ints:
    """Each file is a replicate. A lone file may hold several, named as in `QKI_HepG2_rep01`."""
    if files.any():
        return files
    tags = {name: _REPLICATE.search(name) for name in set(names)}
    numbers = {name: tag[1] for name, tag in tags.items() if tag}
    return label_codes(map(numbers.get, names)) if len(numbers) == len(tags) else files
