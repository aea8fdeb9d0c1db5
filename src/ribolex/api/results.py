"""What the commands that make a folder return and write."""

import json
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from ribolex.core.errors import UsageError
from ribolex.core.sections import Findings
from ribolex.core.study import Study
from ribolex.io.folder import ResultFolder
from ribolex.io.output import Destination
from ribolex.io.tsv import format_tsv

if TYPE_CHECKING:
    from ribolex.core.motif import Pwm
    from ribolex.inference.predictor import TrainedModel


@dataclass(frozen=True, repr=False)
class Result:
    summary: dict[str, Any]
    """The contents of `summary.json`."""
    files: Mapping[str, str | bytes]
    """The contents of each file of the folder, whether or not it was written."""
    study: Study
    motifs: "Sequence[Pwm]" = ()
    model: "TrainedModel | None" = None

    def __repr__(self) -> str:
        return f"<Result: {self.summary.get('answer', ', '.join(self.files))}>"


def open_folder(
    output: Destination | None, inputs: Iterable[object], names: Iterable[str]
) -> ResultFolder | None:
    """The folder at `output`, once it is known to be able to take these files."""
    if output is None:
        return None
    if output in ("", "-"):
        raise UsageError("This command writes a folder. Give -o the folder's name.")
    folder = ResultFolder(output, inputs)
    folder.check([*names, "skipped.tsv", "summary.json"])
    return folder


def finish(findings: Findings, study: Study, folder: ResultFolder | None) -> Result:
    """Add `summary.json` to the files, and write them if there is a folder."""
    summary = format_json(findings.summary)
    files = {
        **{n: format_tsv(t) for n, t in findings.tables.items()},
        **findings.files,
        "summary.json": summary,
    }
    if folder:
        folder.write(files)
    return Result(json.loads(summary), files, study)


def format_json(summary: Mapping[str, Any]) -> str:
    return json.dumps(_plain(summary), indent=2) + "\n"


def _plain(value: Any) -> Any:
    """JSON has no NumPy types, and no NaN or infinity."""
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, Mapping):
        return {key: _plain(each) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(each) for each in value]
    return None if isinstance(value, float) and not np.isfinite(value) else value
