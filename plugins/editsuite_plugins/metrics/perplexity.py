"""Perplexity on text that has nothing to do with the edit, which shows a model that has collapsed."""

from math import exp, inf
from statistics import fmean

from editsuite.contracts import Answers, Case, Column, Metric, Read

# Model-written for this project. Changing them changes every result.
PASSAGES = (
    "The river floods most years in early spring, when snow melts in the hills. Farmers on the low ground "
    "wait for the water to fall before they plant their fields.",
    "She missed the last train and had to walk home in the rain. By the time she found her keys, the "
    "neighbours had turned off their lights and the street was silent.",
    "To make the soup, cut two onions and fry them slowly in butter. Add the stock, bring it to the boil, "
    "and leave it to simmer for half an hour.",
    "Prices rose faster than wages for a third year, the report said, and many families have begun to spend "
    "their savings. The bank is expected to raise interest rates next month.",
    "A battery stores energy in chemical form. When its two ends are joined by a wire, electrons flow from "
    "one to the other until the materials inside are used up.",
    "Nobody expected the home team to win after conceding two early goals. They scored three times in the "
    "second half, and the crowd stayed long after the final whistle.",
)


class Perplexity(Metric):
    columns = (
        Column("perplexity", "Perplexity on ordinary text after the edit", higher_is_better=False),
        Column("perplexity_before", "The same before the edit"),
    )

    def queries(self, case: Case) -> list[Read]:
        texts = [probe.prompt for probe in case.probes.get("text", ())] or PASSAGES
        return [Read(text, edited) for edited in (True, False) for text in texts]

    def compute(self, case: Case, answers: Answers) -> dict[str, float]:
        def perplexity(edited: bool) -> float:
            asked = (query for query in self.queries(case) if query.edited == edited)
            nll = fmean(nll for query in asked for nll in answers[query].token_nlls)
            return inf if nll > 700 else exp(nll)

        return {"perplexity": perplexity(True), "perplexity_before": perplexity(False)}
