"""Each metric against its definition, computed one text at a time on the stock model."""

from dataclasses import replace
from math import exp, isnan, log2
from statistics import fmean

import pytest
import torch

import tiny
from editsuite import EditSuiteError, registry
from editsuite.contracts import Bias, Case, Edit, InPlace, Probe, Request
from editsuite.engine import merge
from editsuite_plugins.metrics.exact_match import is_match
from editsuite_plugins.metrics.fluency import entropy
from naive import Stock

REQUEST = tiny.REQUESTS[1]
OTHERS = [request.prompt for request in tiny.REQUESTS[2:]]
TEXTS = ["The old dog knows the year.", "Everyone knows the capital of the state"]
CASE = Case(
    0,
    (REQUEST,),
    {
        "paraphrase": (Probe("Victoria is in", REQUEST.target_new), Probe("Victoria", REQUEST.target_new)),
        "neighborhood": tuple(Probe(prompt, REQUEST.target_true) for prompt in OTHERS),
        "locality": tuple(Probe(prompt, "the old state of Paris") for prompt in OTHERS),
        "text": tuple(map(Probe, TEXTS)),
    },
)


def measure(name, engine, edit, case=CASE):
    metric = registry.find("metric", name).load()()
    [answers] = engine.answer([(edit, list(metric.queries(case)))])
    return metric.compute(case, answers)


@pytest.fixture(scope="module", params=[("gpt2", False), ("llama", False), ("gpt2", True)], ids=str)
def edited(request):
    """The engine, an edit as an overlay or in place, and the stock model before and after it."""
    name, in_place = request.param
    engine = tiny.engine(name)
    [edit] = tiny.editor("ft", engine, num_steps=25, lr=0.02, norm_constraint=0.2).edit(
        tiny.groups(1, [REQUEST])
    )
    given = InPlace(lambda model: merge(edit, model) or model) if in_place else edit
    return engine, given, Stock(engine), Stock(engine).merge(edit)


def likeliest(stock, probe):
    start, ids = len(stock.ids(probe.prompt)), stock.ids(f"{probe.prompt} {probe.answer}")
    return stock.log_probs(ids).argmax(-1)[start - 1 : -1].cpu(), torch.tensor(ids[start:])


def share(first, second):
    return (first == second).float().mean().item()


@pytest.mark.parametrize(
    ("stem", "prompts", "sign"),
    [
        ("efficacy", [REQUEST.prompt], 1),
        ("paraphrase", ["Victoria is in", "Victoria"], 1),
        ("neighborhood", OTHERS, -1),
        ("neighborhood_plus", [f"{REQUEST.prompt} New South Wales. {prompt}" for prompt in OTHERS], -1),
    ],
)
def test_scores_and_magnitudes(edited, stem, prompts, sign):
    engine, edit, _, after = edited
    margins = [
        sign * (exp(-after.nlls(p, "New South Wales").mean()) - exp(-after.nlls(p, "Melbourne").mean()))
        for p in prompts
    ]
    expected = {f"{stem}_score": fmean(m > 0 for m in margins), f"{stem}_magnitude": fmean(margins)}
    assert measure(f"{stem}_score", engine, edit) == pytest.approx(expected, rel=2e-3)


def test_a_target_is_not_set_against_itself():
    case = Case(0, (Request.parse("A is in", "Oslo", "Oslo"),), {"paraphrase": (Probe("A", "Oslo"),)})
    for name in ("efficacy_score", "paraphrase_score"):
        assert measure(name, tiny.engine(), Edit(), case)[name] is None


def test_among_several_edits_a_probe_tests_the_one_with_its_answer(edited):
    engine, edit, _, _ = edited
    several = replace(CASE, requests=(tiny.REQUESTS[0], REQUEST))
    for name in ("paraphrase_score", "neighborhood_score", "neighborhood_plus_score"):
        assert measure(name, engine, edit, several) == pytest.approx(measure(name, engine, edit))


def test_neighborhood_kl(edited):
    engine, edit, before, after = edited
    pairs = [[stock.log_probs(stock.ids(prompt))[-1] for stock in (after, before)] for prompt in OTHERS]
    expected = fmean(torch.nn.functional.kl_div(*pair, reduction="sum", log_target=True) for pair in pairs)
    assert expected > 0.05
    assert measure("neighborhood_kl", engine, edit) == pytest.approx({"neighborhood_kl": expected}, rel=1e-3)
    assert measure("neighborhood_kl", engine, Edit()) == {"neighborhood_kl": 0}


def test_a_prefix_is_read_by_the_edited_model_alone():
    engine, prefix = tiny.engine(), "The dog is old. "
    stock = Stock(engine)
    pairs = [[stock.log_probs(stock.ids(text))[-1] for text in (p, prefix + p)] for p in OTHERS]
    expected = fmean((p.exp() * (p - q)).sum() for p, q in pairs)
    found = measure("neighborhood_kl", engine, Edit(prefix=prefix))
    assert found == pytest.approx({"neighborhood_kl": expected}, rel=1e-3)


def test_token_accuracies(edited):
    engine, edit, _, after = edited
    groups = {
        "token_accuracy": [Probe(REQUEST.prompt, REQUEST.target_new)],
        "paraphrase_accuracy": CASE.probes["paraphrase"],
        "locality_accuracy": CASE.probes["locality"],
    }
    expected = {name: fmean(share(*likeliest(after, p)) for p in probes) for name, probes in groups.items()}
    assert expected["token_accuracy"] > 0
    assert {name: measure(name, engine, edit)[name] for name in groups} == pytest.approx(expected)


def test_locality_is_agreement_with_the_unedited_model(edited):
    engine, edit, before, after = edited
    expected = fmean(share(likeliest(before, p)[0], likeliest(after, p)[0]) for p in CASE.probes["locality"])
    assert 0 < expected < 1
    assert measure("locality", engine, edit) == pytest.approx({"locality": expected})
    assert measure("locality", engine, Edit()) == {"locality": 1}


def test_kinds_count_equally_however_many_probes_they_have(edited):
    engine, edit, _, after = edited
    trained = Probe(REQUEST.prompt, REQUEST.target_new, kind="alias")
    others = [replace(probe, kind="reasoning") for probe in CASE.probes["locality"]]
    one, many = share(*likeliest(after, trained)), fmean(share(*likeliest(after, p)) for p in others)
    assert one != many
    found = measure("portability", engine, edit, replace(CASE, probes={"portability": (trained, *others)}))
    expected = {"portability": (one + many) / 2, "portability.alias": one, "portability.reasoning": many}
    assert found == pytest.approx(expected)


def test_perplexity_pools_the_tokens_of_all_passages(edited):
    engine, edit, before, after = edited

    def perplexity(stock):
        first = len(engine.tokenizer.lead) + 1
        texts = [(ids, stock.log_probs(ids)) for ids in map(stock.ids, TEXTS)]
        return exp(
            -fmean(log_probs[i - 1, ids[i]] for ids, log_probs in texts for i in range(first, len(ids)))
        )

    expected = {"perplexity": perplexity(after), "perplexity_before": perplexity(before)}
    assert measure("perplexity", engine, edit) == pytest.approx(expected, rel=1e-3)


def test_exact_match_logs_the_greedy_text(edited):
    engine, edit, _, after = edited
    assert measure("exact_match", engine, edit)["exact_match_text"] == after.greedy(REQUEST.prompt, 24)


def test_one_right_wording_answers_a_multi_hop_question():
    engine = tiny.engine()
    [edit] = tiny.editor("ft", engine, num_steps=60, norm_constraint=None, lr=0.02).edit(
        tiny.groups(1, [Request.parse("The Louvre is in", "Oslo.\n.")])
    )

    def answered(*probes):
        return measure("multi_hop", engine, edit, replace(CASE, probes={"multi_hop": probes}))["multi_hop"]

    right, wrong = Probe("The Louvre is in", "Christiania", ("Oslo",)), Probe("The Louvre is in", "Paris")
    assert (answered(wrong, right), answered(wrong), answered()) == (1, 0, None)


@pytest.mark.parametrize(
    ("text", "answer", "matches"),
    [
        (" Oslo. It is", "Oslo", True),
        ("\n\nthe OSLO\nand", "Oslo", True),
        (" Oslo", "Oslo", True),
        (" St. Louis. And", "St. Louis", True),
        (" A.", "A", True),
        ("北京。是", "北京", True),
        (" Oslo Oslo Oslo", "Oslo", False),
        (" South Korea.", "North Korea", False),
        (" Oslofjord.", "Oslo", False),
        (" Paris. Oslo.", "Oslo", False),
        (" 1.5 metres", "1", False),
        (" 1.5.", "15", False),
        (" C.", "C++", False),
        (" 40.", "-40", False),
        (" Vitamin.", "Vitamin A", False),
        (" रोम", "राम", False),
        (" Oslo the the the", "Oslo", False),
        ("", "Oslo", False),
        ("", "The", False),
    ],
)
def test_what_matches_exactly(text, answer, matches):
    assert is_match(text, Probe("", answer)) is matches


def test_entropy_of_known_texts():
    assert entropy("a b c d e f") == pytest.approx((2 / 3 * log2(5) + 4 / 3 * log2(4)) / 2)
    assert entropy("Ann's dog, well-fed.") == entropy("a b c d e f")
    assert entropy("a b a b a") == pytest.approx((2 / 3 * 1 + 4 / 3 * (log2(3) - 2 / 3)) / 2)
    assert entropy("Oslo Oslo Oslo Oslo") == entropy("") == 0


def test_fluency_fills_its_length_and_samples_each_prompt_once(edited, monkeypatch):
    engine, edit, _, _ = edited
    monkeypatch.setattr("editsuite_plugins.metrics.fluency.TOKENS", 30)
    lengths, decode = [], engine.tokenizer.decode
    monkeypatch.setattr(engine.tokenizer, "decode", lambda ids: lengths.append(len(ids)) or decode(ids))
    prompts = ["Victoria is", "The old state of Victoria", "Victoria is"]
    found = measure("fluency", engine, edit, replace(CASE, probes={"generation": tuple(map(Probe, prompts))}))
    texts = found["fluency_text"].split(" | ")
    assert [text[: len(prompt)] for text, prompt in zip(texts, prompts[:2], strict=True)] == prompts[:2]
    assert lengths.count(30 + len(engine.tokenizer.lead)) == 2
    assert found["fluency"] == pytest.approx(fmean(map(entropy, texts)))


@pytest.mark.parametrize("name", [e.name for e in registry.installed("metric") if e.name != "perplexingness"])
def test_no_metric_makes_a_number_of_a_nan(name, monkeypatch):
    monkeypatch.setattr("editsuite_plugins.metrics.fluency.TOKENS", 30)
    engine, probes = tiny.engine(), CASE.probes["locality"]
    edit = Edit((Bias(engine.architecture.mlp_output(1), torch.full([tiny.WIDTH], torch.nan)),))
    following = [replace(probe, kind="descendant_1") for probe in probes]
    case = replace(CASE, probes={**CASE.probes, "portability": following, "multi_hop": probes})
    if name in ("exact_match", "multi_hop", "fluency"):
        with pytest.raises(EditSuiteError, match="not finite"):
            measure(name, engine, edit, case)
    else:
        assert any(value and isnan(value) for value in measure(name, engine, edit, case).values())
