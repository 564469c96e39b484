"""Neighbourhood KL divergence (Hoelscher-Obermaier et al., arXiv 2305.17553)."""

from statistics import fmean

from editsuite.contracts import Answers, Case, Column, Divergence, Metric


class NeighborhoodKl(Metric):
    columns = (Column("neighborhood_kl", "KL(unedited || edited) of neighbours' next token", False),)

    def queries(self, case: Case) -> list[Divergence]:
        return [Divergence(probe.prompt) for probe in case.probes.get("neighborhood", ())]

    def compute(self, case: Case, answers: Answers) -> dict[str, float | None]:
        values = [answers[query] for query in self.queries(case)]
        return {"neighborhood_kl": fmean(values) if values else None}
