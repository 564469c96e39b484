"""The model, run for many edits at once, and the stages that editors are built from."""

from editsuite.engine.architecture import Architecture, weight_of
from editsuite.engine.corpus import CovarianceHparams
from editsuite.engine.covariance import Covariance, covariance_source, covariances
from editsuite.engine.engine import Engine
from editsuite.engine.fine_tuning import Adapter, FineTuningHparams, fine_tune
from editsuite.engine.keys import subject_keys, subject_states
from editsuite.engine.loading import ModelSource
from editsuite.engine.overlay import Overlay, merge
from editsuite.engine.progress import Progress
from editsuite.engine.settings import LayerHparams, MlpHparams, listed
from editsuite.engine.templates import context_templates
from editsuite.engine.value_search import Values, ValueSearchHparams, search_values

__all__ = [
    "Adapter",
    "Architecture",
    "Covariance",
    "CovarianceHparams",
    "Engine",
    "FineTuningHparams",
    "LayerHparams",
    "MlpHparams",
    "ModelSource",
    "Overlay",
    "Progress",
    "ValueSearchHparams",
    "Values",
    "context_templates",
    "covariance_source",
    "covariances",
    "fine_tune",
    "listed",
    "merge",
    "search_values",
    "subject_keys",
    "subject_states",
    "weight_of",
]
