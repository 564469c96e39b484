"""The built-in metrics."""

from editsuite import Plugin, hookimpl


@hookimpl
def editsuite_metrics() -> list[Plugin]:
    likelihood, preference = f"{__name__}.likelihood", f"{__name__}.preference"
    return [
        Plugin("perplexingness", "NLL of the new target before the edit", f"{likelihood}:Perplexingness"),
        Plugin("efficacy", "NLL of the new target after the edit", f"{likelihood}:Efficacy"),
        Plugin("efficacy_score", "The new target beats the true one", f"{preference}:EfficacyScore"),
        Plugin("paraphrase_score", "The new target wins on paraphrases", f"{preference}:ParaphraseScore"),
        Plugin(
            "neighborhood_score",
            "The true target still wins on neighbours",
            f"{preference}:NeighborhoodScore",
        ),
    ]
