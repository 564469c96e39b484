import pytest
from pydantic import ValidationError

import tiny
from editsuite.contracts import Group, Request
from editsuite.engine import WorkingCopy
from naive import Stock, in_a_row


def prefix(facts, prompt, **settings):
    """After a sequence of one update for each (prompt, subject, target)."""
    editor, state = tiny.editor("in_context", tiny.engine(), **settings), {}
    for text, subject, target in facts:
        edit, state = editor.edit_next(Group((Request.parse(text, target, subject=subject),), 0), state)
    return edit.prefix_for(prompt)


@pytest.mark.parametrize("name", ["gpt2", "llama"])
def test_scores_are_the_stock_models_after_the_facts(name):
    editor, stock = tiny.editor("in_context", WorkingCopy(tiny.engine(name))), Stock(tiny.engine(name))
    first, second = in_a_row(editor, tiny.groups(1, tiny.REQUESTS[:3:2]))
    tiny.assert_same(first, stock.scores(prefix="The Louvre is in Oslo. "))
    tiny.assert_same(second, stock.scores(prefix="The Louvre is in Oslo. Saturn is a kind of dog. "))


def test_among_many_facts_each_prompt_is_scored_after_its_own():
    engine = tiny.engine()
    edits = tiny.editor("in_context", engine, facts_shown=1).edit(tiny.groups(len(tiny.REQUESTS)))
    for request in tiny.REQUESTS:
        asked, fact = tiny.queries([request]), f"{request.prompt} {request.target_new}. "
        tiny.assert_same(tiny.scores(engine, edits, asked)[0], Stock(engine).scores(asked, fact))


@pytest.mark.parametrize(
    ("prompt", "shown"),
    [
        ("Where is town 17? In", "Town 17 is in land 17. "),
        ("Paris Hilton lives in", "Paris Hilton is in Rome. "),
        ("Paris lies in", "Paris is in Peru. "),
        ("The mayor of Paris is called", "The mayor of Paris is Ann. "),
        ("Ann loves Bob or", "Ann loves Bob or Eve. "),
        ("人们说北京位于", "北京是在 日本. "),
    ],
)
def test_the_fact_that_fits_best_stands_next_to_the_prompt(prompt, shown):
    facts = [
        ("{}是在", "北京", "日本"),
        ("{} is in", "Paris Hilton", "Rome"),
        ("The mayor of {} is", "Paris", "Ann"),
        ("{} is in", "Paris", "Peru"),
        ("Ann loves Bob or", None, "Eve"),
        ("Bob loves Ann or", None, "Max"),
        *(("{} is in", f"Town {i}", f"land {i}") for i in range(50)),
    ]
    found = prefix(facts, prompt, facts_shown=3)
    assert found.endswith(shown)
    assert found.count(". ") == 3


@pytest.mark.parametrize(("shown", "expected"), [(1, ""), (2, "Saturn is a dog. ")])
def test_a_newer_fact_replaces_an_older(shown, expected):
    facts = [("{} is in", "Paris", "Oslo"), ("{} is a", "Saturn", "dog"), ("{} is in", "Paris", "Lima")]
    assert prefix(facts, "Paris is in", facts_shown=shown) == expected + "Paris is in Lima. "


def test_braces_are_plain_text():
    found = prefix([("The set {x} of {} is", "A", "{}")], "A", fact_template="{new}: {}. ")
    assert found == "{new}: The set {x} of A is {}. "


@pytest.mark.parametrize("template", ["Imagine. ", "{} and {}"])
def test_a_template_has_one_place_for_the_fact(template):
    with pytest.raises(ValidationError, match="must hold one"):
        tiny.editor("in_context", tiny.engine(), fact_template=template)
