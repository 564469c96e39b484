"""What an analyzer plugin implements."""

from abc import ABC, abstractmethod
from collections.abc import Sequence

from editsuite.contracts.run import Run


class Analysis: ...


class Analyzer(ABC):
    @abstractmethod
    def analyze(self, runs: Sequence[Run]) -> Analysis: ...
