"""What a result says of the locator. All of it comes from held-out sequences."""

import numpy as np
import polars as pl

from ribolex.core.alphabet import RNA
from ribolex.models.locator.model import Example, LocatorExplanation
from ribolex.plot.figure import line_chart
from ribolex.plot.nucleotides import attribution_logos
from ribolex.report.part import Part, Section

_SHOWN_NUCLEOTIDES = 101


def locator_part(explanation: LocatorExplanation) -> Part:
    examples = attribution_logos(
        "model_examples",
        pl.concat(_example_table(*each) for each in enumerate(explanation.examples, 1)),
        caption="The best-scoring bound sequence of each of a few folds, read by a network that "
        "never saw it. Tall nucleotides raise the score, and those under the line lower it.",
    )
    means = {"bound": explanation.positives, "controls": explanation.controls}
    profile = line_chart(
        "model_profile",
        pl.DataFrame({"offset": explanation.offsets, **means}),
        x_label="Distance from the middle of the sequence (nt)",
        y_label="Mean site score",
        caption="Where the evidence lies in held-out sequences. Look at the gap between the "
        "lines. Scores shrink near the ends, where less sequence bears on them.",
    )
    return Part([Section("What the model looks at", [examples, profile])])


def _example_table(number: int, example: Example) -> pl.DataFrame:
    """The stretch of an example that holds the most evidence."""
    count = min(len(example.codes), _SHOWN_NUCLEOTIDES)
    start = int(np.convolve(np.abs(example.credits), np.ones(count), "valid").argmax())
    shown = slice(start, start + count)
    return pl.DataFrame(
        {
            "number": number,
            "sequence": example.name,
            "nucleotide": list(RNA.decode(example.codes[shown])),
            "contribution": example.credits[shown],
        }
    )
