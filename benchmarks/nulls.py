"""Does each kind of claim keep its stated error rate on nulls that look like real data?

    python benchmarks/nulls.py [SUBJECT ...] [--runs 200]

It fails if a measured rate or a power is beyond sampling error of its promise.

To add a row, yield a `claims.Row` from `rows(runs)` in its subject's module of `claims/`. Draw
`runs` nulls, each from a seed of its own, and give `claims.rate` one outcome for each. A null
should have uneven expression, noisy replicates, repeats and real sequence, as far as they bear on
the claim. A planted or known effect may take fewer runs.

To add a subject, write such a module and list it in `SUBJECTS`. Besides `rows`, it has `QUICK`, the
number of runs that tests/test_benchmarks.py can afford, and `REAL_DATA`, which says whether it
reads `harness.data_folder()`.
"""

import argparse
import sys
from collections.abc import Iterator

from claims import LEVEL, atlas, changes, crosslink_sites, maps, motifs, peak_sets
from harness import print_table

SUBJECTS = {
    "atlas": atlas,
    "motifs": motifs,
    "crosslink_sites": crosslink_sites,
    "peak_sets": peak_sets,
    "maps": maps,
    "changes": changes,
}
COLUMNS = ("Claim", "Null", "Stated", f"Measured ({LEVEL:.0%} interval)", "Effect", "Power")


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("subjects", nargs="*", choices=SUBJECTS, help="all of them by default")
    parser.add_argument("--runs", type=int, default=200, help="nulls for each row (200)")
    arguments, faults = parser.parse_args(), []

    def lines() -> Iterator[tuple[object, ...]]:
        for subject in arguments.subjects or SUBJECTS:
            for row in SUBJECTS[subject].rows(arguments.runs):
                faults.extend(row.faults)
                stated = f"{100 * row.stated:g}%"
                yield row.claim, row.null, stated, str(row.measured), row.effect, str(row.power)

    print_table(COLUMNS, lines())
    sys.exit("\n".join(faults) or None)


if __name__ == "__main__":
    main()
