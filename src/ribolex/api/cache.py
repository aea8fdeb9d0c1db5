"""`cache`: what ribolex keeps between runs."""

import json
from typing import Any

from ribolex.api.commands import Cache
from ribolex.api.running import command
from ribolex.io.cache import files, folder, limit, trim
from ribolex.io.output import optional_output

__all__ = ["cache"]


@command(Cache)
def cache(request: Cache) -> dict[str, Any]:
    """Show or empty the cache of parsed annotations, checksums and packed genomes.

    The environment variable `RIBOLEX_CACHE` names another folder, or is `off`.

    Returns:
        The cache's `folder` (None where it is off), the `bytes` that it holds, and their `limit`.

    Example:
        >>> ribolex.cache()["limit"]
        8000000000
    """
    if request.clear:
        trim(0)
    place, held = folder(), sum(status.st_size for _, status in files())
    state = {"folder": place and str(place), "bytes": held, "limit": limit()}
    with optional_output(request.output, ()) as stream:
        if stream:
            stream.write(json.dumps(state, indent=2).encode() + b"\n")
    return state
