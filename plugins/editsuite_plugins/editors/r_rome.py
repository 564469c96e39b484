"""r-ROME: Gupta, Baskaran and Anumanchipalli, "Rebuilding ROME", 2024 (arXiv 2403.07175).

ROME takes its direction from the mean key and its scale from the bare prompt's. Where the two differ much, as
for a subject that is the first token, the update is huge and wrecks the model. This uses the mean for both.
"""

from collections.abc import Sequence
from typing import Literal

from torch import Tensor

from editsuite.contracts import Edit, Request
from editsuite.engine import Values, subject_values
from editsuite_plugins.editors.rome import ROME, RomeHparams


class RRomeHparams(RomeHparams):
    # EasyEdit's files may spell out its choice of keys. The other choices are not this method.
    enable_random_prefix_keys: Literal[True] = True
    enable_prompt_keys: Literal[False] = False
    original_implementation: Literal[False] = False


class RROME(ROME):
    hparams_type = RRomeHparams

    def association(
        self, requests: Sequence[Request], layer: int, edits: Sequence[Edit], keys: Tensor, values: Values
    ) -> tuple[Tensor, Tensor]:
        outputs = subject_values(self.engine, requests, layer, self.templates, edits)
        return keys.mean(1), values.initial + values.delta - outputs.mean(1)
