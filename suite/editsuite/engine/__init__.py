"""The model, run for many edits at once, and the stages that editors are built from."""

from editsuite.engine.architecture import Architecture, weight_of
from editsuite.engine.corpus import CovarianceHparams
from editsuite.engine.covariance import Covariance, covariance_source, covariances
from editsuite.engine.engine import Engine
from editsuite.engine.fine_tuning import Adapter, FineTuningHparams, fine_tune
from editsuite.engine.keys import subject_keys, subject_states, subject_values
from editsuite.engine.loading import ModelSource
from editsuite.engine.merging import merge
from editsuite.engine.overlay import Overlay, Term
from editsuite.engine.progress import Progress
from editsuite.engine.saved_edit import SavedEdit
from editsuite.engine.settings import LayerHparams, MlpHparams, listed, multiples
from editsuite.engine.templates import context_templates
from editsuite.engine.value_search import Values, ValueSearchHparams, search_values
from editsuite.engine.working_copy import WorkingCopy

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
    "SavedEdit",
    "Term",
    "ValueSearchHparams",
    "Values",
    "WorkingCopy",
    "context_templates",
    "covariance_source",
    "covariances",
    "fine_tune",
    "listed",
    "merge",
    "multiples",
    "search_values",
    "subject_keys",
    "subject_states",
    "subject_values",
    "weight_of",
]
