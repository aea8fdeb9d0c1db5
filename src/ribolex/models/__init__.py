"""The kinds of model. A model's code is imported only when it is used."""

from ribolex.models.protocol import Model
lazy from ribolex.models.atlas.atlas import AtlasModel
lazy from ribolex.models.contexts.model import Contexts
lazy from ribolex.models.hmm.model import Hmm
lazy from ribolex.models.locator.model import Locator
lazy from ribolex.models.scaffolds.model import Scaffolds


def model_class(kind: str) -> type[Model]:
    match kind:
        case "locator":
            return Locator
        case "contexts":
            return Contexts
        case "scaffolds":
            return Scaffolds
        case "hmm":
            return Hmm
        case "experiment":
            return AtlasModel
    raise KeyError(kind)
