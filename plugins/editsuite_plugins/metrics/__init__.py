"""The built-in metrics. docs/metrics.md defines each."""

from editsuite import Plugin, hookimpl


@hookimpl
def editsuite_metrics() -> list[Plugin]:
    metrics = [
        ("perplexingness", "NLL of the new target before the edit", "likelihood:Perplexingness"),
        ("efficacy", "NLL of the new target after the edit", "likelihood:Efficacy"),
        ("efficacy_score", "The new target beats the true one", "preference:EfficacyScore"),
        ("paraphrase_score", "The new target wins on paraphrases", "preference:ParaphraseScore"),
        ("neighborhood_score", "The true target still wins on neighbours", "preference:NeighborhoodScore"),
        ("neighborhood_plus_score", "The same after the edited sentence", "preference:NeighborhoodPlusScore"),
        ("neighborhood_kl", "How far neighbours' next token has moved", "divergence:NeighborhoodKl"),
        ("token_accuracy", "The new target's tokens are the likeliest", "accuracy:TokenAccuracy"),
        ("paraphrase_accuracy", "Token accuracy on paraphrases", "accuracy:ParaphraseAccuracy"),
        ("portability", "Token accuracy on what follows from the edit", "accuracy:Portability"),
        ("locality_accuracy", "Token accuracy on unrelated questions", "accuracy:LocalityAccuracy"),
        ("locality", "Unrelated questions keep their likeliest tokens", "accuracy:Locality"),
        ("exact_match", "The model's own answer is the new target", "exact_match:ExactMatch"),
        ("multi_hop", "Exact match on a question that chains facts", "exact_match:MultiHop"),
        ("ripple", "What follows from the edit, and what leaks", "ripple:Ripple"),
        ("fluency", "N-gram entropy of sampled text", "fluency:Fluency"),
        ("perplexity", "Perplexity on ordinary text", "perplexity:Perplexity"),
    ]
    return [Plugin(name, summary, f"{__name__}.{target}") for name, summary, target in metrics]
