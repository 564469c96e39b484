"""Gives each fact a false target, such that the targets are alike at every depth."""

from collections import Counter
from collections.abc import Sequence
from random import Random

from hierarchydata_deep.taxonomy import Taxonomy, Term
from hierarchydata_deep.words import Words

PROPOSALS = 40_000
REUSE_COST = 6000
"""Trades the variety of the targets against their balance."""
Traits = tuple[int, ...]


def choose_targets(subjects: Sequence[Term], taxonomy: Taxonomy, words: Words, random: Random) -> list[Term]:
    """Starts at random, and keeps each proposed change that lowers the imbalance. Depths are equally many."""
    by_true = {true: _options(true, taxonomy, words) for true in {s.lineage[1] for s in subjects}}
    options = {subject: by_true[subject.lineage[1]] for subject in subjects}
    listed = {subject: list(targets) for subject, targets in options.items()}
    drawn = {subject: random.sample(listed[subject], count) for subject, count in Counter(subjects).items()}
    targets = [drawn[subject].pop() for subject in subjects]

    taken, uses = set(zip(subjects, targets, strict=True)), Counter(targets)
    traits: dict[int, list[Traits]] = {}
    for subject, target in zip(subjects, targets, strict=True):
        traits.setdefault(subject.depth, []).append(options[subject][target])
    totals = {depth: tuple(map(sum, zip(*each, strict=True))) for depth, each in traits.items()}
    imbalance = _imbalance(totals)
    for _ in range(PROPOSALS):
        place = random.randrange(len(subjects))
        subject, old = subjects[place], targets[place]
        if (subject, new := random.choice(listed[subject])) in taken:
            continue
        parts = zip(totals[subject.depth], options[subject][old], options[subject][new], strict=True)
        changed = totals | {subject.depth: tuple(total - lost + gained for total, lost, gained in parts)}
        if (after := _imbalance(changed)) + REUSE_COST * (uses[new] + 1 - uses[old]) < imbalance:
            targets[place], totals, imbalance = new, changed, after
            taken ^= {(subject, old), (subject, new)}
            uses.update({old: -1, new: 1})
    return targets


def _options(true: Term, taxonomy: Taxonomy, words: Words) -> dict[Term, Traits]:
    """The classes that are false of the true target and of each of its kinds."""
    return {
        target: _traits(true, target, taxonomy, words)
        for target in taxonomy.classes
        if all(taxonomy.is_false(term, target) for term in (true, *true.children))
    }


def _traits(true: Term, target: Term, taxonomy: Taxonomy, words: Words) -> Traits:
    """Scaled to like spreads, and whole, so that no rounding can change a choice."""
    distance = taxonomy.wordnet.distance(true.synset, target.synset)
    frequency = round(20 * words.frequency(target.word))
    return 3 * distance, frequency, 15 * words.tokens(target.word), 10 * target.depth


def _imbalance(totals: dict[int, Traits]) -> int:
    """The variance of each trait's total over the depths, summed, up to a factor."""
    return sum(
        len(each) * sum(total * total for total in each) - sum(each) ** 2
        for each in zip(*totals.values(), strict=True)
    )
