"""What a result says of each kind of model."""

from typing import Any


def model_part(explanation: Any) -> Any:
    return explanation
