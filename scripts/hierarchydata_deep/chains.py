"""Chooses the chains."""

from collections import Counter
from random import Random

from hierarchydata_deep.taxonomy import Taxonomy, Term
from hierarchydata_deep.words import Words

DEPTH = 4


def choose_chains(taxonomy: Taxonomy, words: Words, count: int, random: Random) -> list[list[Term]]:
    """Each chain's subjects from the most specific up; the last one's parent is the chain's fifth term."""
    # A subject without a sibling would have no neighbour to score.
    chains = [
        term.lineage[:DEPTH]
        for term in taxonomy.terms
        if term.depth == DEPTH and all(subject.beside(1) for subject in term.lineage[:DEPTH])
    ]
    if len(chains) < count:
        raise ValueError(f"the vocabulary has {len(chains)} chains, and {count} are wanted")
    random.shuffle(chains)
    chosen: list[list[Term]] = []
    uses: Counter[Term] = Counter()
    while len(chosen) < count:
        # The least used branch, since chains that share a subject count as one in every interval.
        chain = min(chains, key=lambda c: ([uses[term] for term in reversed(c)], words.tokens(c[0].word)))
        chains.remove(chain)
        chosen.append(chain)
        uses.update(chain)
    random.shuffle(chosen)  # so that the first few are a fair sample
    return chosen
