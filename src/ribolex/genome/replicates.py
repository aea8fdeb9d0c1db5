"""Which peaks mark one locus, and which replicate each came from."""

import re

import numpy as np

from ribolex.core.arrays import Ints, Texts, label_codes
from ribolex.core.intervals import Chains

_REPLICATE = re.compile(r"(?<![a-z])rep(?:licate)?[_-]?0*(\d+)", re.IGNORECASE)


def clusters(peaks: Chains, distance: int) -> Ints:
    """Number the runs of peaks whose blocks lie at most `distance` apart, from 0."""
    runs = peaks.blocks.widen(0, distance).union()
    run_of_block = runs.find(peaks.blocks.starts)
    run_of_peak = run_of_block[peaks.offsets[:-1]]
    if len(run_of_block) == len(peaks):
        return run_of_peak
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    # A spliced peak ties together the runs on both sides of its junction.
    ties = (np.ones(len(run_of_block), bool), (run_of_block, run_of_peak[peaks.owners]))
    _, components = connected_components(coo_array(ties, (len(runs), len(runs))), directed=False)
    return np.asarray(components[run_of_peak], np.int64)


def replicate_numbers(files: Ints, names: Texts) -> Ints:
    """Each file is a replicate. A lone file may hold several, named as in `QKI_HepG2_rep01`."""
    if files.any():
        return files
    tags = {name: _REPLICATE.search(name) for name in set(names)}
    numbers = {name: tag[1] for name, tag in tags.items() if tag}
    return label_codes(map(numbers.get, names)) if len(numbers) == len(tags) else files
