"""`demo`: a simulated experiment, from its files to its report."""

from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from ribolex.api.commands import COMMANDS
from ribolex.api.discover import DISCOVER_FILES, discover
from ribolex.api.results import Result, open_folder
from ribolex.core.progress import log
from ribolex.genome.simulate import simulate
from ribolex.io.folder import ResultFolder
from ribolex.io.output import Destination, blaming
from ribolex.options.base import RunSettings


def demo(*, output: Destination = "ribolex-demo", **options: Any) -> Result:
    """Simulate a genome, annotation and peaks in `output/input`, and run `discover` on them."""
    settings = COMMANDS["demo"].parse(options)[RunSettings]
    open_folder(output, (), DISCOVER_FILES)
    inputs = Path(output) / "input"
    with blaming("the temporary folder"), TemporaryDirectory() as scratch:
        made = simulate(Path(scratch), rng=np.random.default_rng(settings.seed))
        files = {path.name: path.read_bytes() for path in made}
    ResultFolder(inputs).write(files)
    log.info("Simulated %s in %s.", ", ".join(files), inputs)
    peaks, genome, annotation = (inputs / name for name in files)
    return discover(peaks, genome=genome, annotation=annotation, output=output, **options)
