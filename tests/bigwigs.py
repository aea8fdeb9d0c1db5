"""Reading and writing bigWig in tests. Reading goes straight to oxbow, which checks our writer."""

import numpy as np
import polars as pl
from oxbow.oxbow import PyBigWigScanner

from ribolex.io.track import Points, write_bigwig


def sizes(path):
    return dict(PyBigWigScanner(str(path)).chrom_sizes())


def rows(path):
    return pl.DataFrame(PyBigWigScanner(str(path), fields="*").scan()).rows()


def zooms(path):
    file = PyBigWigScanner(str(path))
    return {
        span: pl.DataFrame(file.get_zoom(span, fields="*").scan()) for span in file.zoom_levels()
    }


def values(path, chrom, missing):
    found = np.full(sizes(path)[chrom], missing, np.float32)
    for name, start, end, value in rows(path):
        if name == chrom:
            found[start:end] = value
    return found


def write(path, lengths, intervals):
    """`intervals` are sorted rows of a bedGraph."""
    names = list(lengths)
    points = [(names.index(c), at, v) for c, start, end, v in intervals for at in range(start, end)]
    chroms, positions, heights = map(np.array, zip(*points, strict=True))
    with path.open("wb") as stream:
        write_bigwig(stream, lengths, [Points(chroms, positions, heights.astype(np.float32))])
    return path
