"""The baseline."""

from collections.abc import Sequence

from editsuite.contracts import Edit, Editor, Group, Hparams


class Unedited(Editor[Hparams]):
    def edit(self, groups: Sequence[Group]) -> list[Edit]:
        return [Edit() for _ in groups]
