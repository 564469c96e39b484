"""Generation entropy (Meng et al., arXiv 2202.05262), which falls when a model repeats itself."""

import re
from collections import Counter
from math import log2
from statistics import fmean

from editsuite.contracts import Answers, Case, Column, Generate, Metric, digest

TOKENS, TOP_K = 100, 5
WEIGHTS = {2: 2 / 3, 3: 4 / 3}
_WORD = re.compile(r"'?\w+(?:[-.,]\w+)*|\S")


def entropy(text: str) -> float:
    """The mean of the weighted entropies of word bigrams and trigrams, in bits."""
    words, weighted = _WORD.findall(text), []
    for n, weight in WEIGHTS.items():
        counts = Counter(tuple(words[start : start + n]) for start in range(len(words) - n + 1))
        shares = [count / counts.total() for count in counts.values()]
        weighted.append(weight * sum(share * log2(1 / share) for share in shares))
    return fmean(weighted)


class Fluency(Metric):
    columns = (Column("fluency", "N-gram entropy of sampled text, in bits", True),)

    def queries(self, case: Case) -> list[Generate]:
        prompts = [each.prompt for each in case.probes.get("generation") or case.requests]
        # Seeded by the prompt alone, so that editors are compared on the same random numbers.
        return [
            Generate(prompt, TOKENS, TOP_K, seed=int(digest(prompt)[:8], 16), fixed_length=True)
            for prompt in dict.fromkeys(prompts)
        ]

    def compute(self, case: Case, answers: Answers) -> dict[str, float | str]:
        texts = [query.prompt + answers[query] for query in self.queries(case)]
        return {"fluency": fmean(map(entropy, texts)), "fluency_text": " | ".join(texts)}
