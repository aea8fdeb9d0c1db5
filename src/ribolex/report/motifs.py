"""What a result says of motifs."""

from typing import Any


def motif_part(found: Any, study: Any) -> Any:
    return found.findings
