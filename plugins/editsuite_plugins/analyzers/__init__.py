"""The built-in analyzers, in the order of the report."""

from editsuite import Plugin, hookimpl


@hookimpl
def editsuite_analyzers() -> list[Plugin]:
    analyzers = [
        ("sequence", "Forgetting and collapse over a sequence of edits", "sequence:EditSequence"),
        ("outcomes", "Edits that did not take", "outcomes:Outcomes"),
        ("harmonic_score", "CounterFact's overall score", "harmonic:HarmonicScore"),
        ("correlation", "Perplexingness against efficacy", "correlation:Correlation"),
        ("levels", "Specific against abstract facts", "levels:Levels"),
        ("mediation", "The path from level through perplexingness to efficacy", "mediation:Mediation"),
        ("sensitivity", "The conclusions under other definitions of the NLL", "sensitivity:Sensitivity"),
        ("depth", "Abstraction, apart from frequency, length and distance", "depth:Depth"),
        ("ripple", "How far edits reach in a hierarchy", "ripple:Ripple"),
        ("quantiles", "Efficacy by quintile of perplexingness", "quantiles:Quantiles"),
        ("original_fact", "The original fact's NLL against efficacy", "correlation:OriginalFact"),
        ("categories", "Differences between categories", "categories:Categories"),
        ("labels", "Each score by the values of each label", "labels:Labels"),
        ("models", "Models compared on the same facts", "models:Models"),
        ("editors", "Editors compared on the same cases", "editors:Editors"),
        ("seeds", "The spread over seeds", "seeds:Seeds"),
        ("sweep", "Scores as curves over one setting", "sweep:Sweep"),
        ("published", "Our numbers beside the published ones", "published:Published"),
    ]
    return [Plugin(name, summary, f"{__name__}.{target}") for name, summary, target in analyzers]
