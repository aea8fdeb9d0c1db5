"""What a result says of each kind of model."""

from typing import Any

from ribolex.models.locator.model import LocatorExplanation
from ribolex.report.models.locator import locator_part
from ribolex.report.part import Part


def model_part(explanation: Any) -> Any:
    match explanation:
        case None:
            return Part()
        case LocatorExplanation():
            return locator_part(explanation)
    return explanation
