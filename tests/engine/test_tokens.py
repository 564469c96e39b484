import pytest

import tiny
from editsuite import EditSuiteError
from editsuite.contracts import Request


@pytest.fixture(params=["gpt2", "llama"], ids=["bytes", "pieces"])
def tokenizer(request):
    return tiny.engine(request.param).tokenizer


@pytest.mark.parametrize("target", ["Oslo", " Oslo", "1999", "New South Wales", "Zoë"])
@pytest.mark.parametrize("prompt", ["The Louvre is in", "The Louvre is in "])
def test_the_target_is_what_the_sentence_has_beyond_the_prompt(tokenizer, prompt, target):
    example, stock = tokenizer.example(prompt, target), tokenizer.stock
    assert list(example.prompt) == stock("The Louvre is in")["input_ids"]
    assert [*example.prompt, *example.target] == stock(f"The Louvre is in {target.strip()}")["input_ids"]
    assert stock.bos_token_id not in example.target


def test_there_is_one_bos_where_the_tokenizer_adds_one():
    assert tiny.engine("llama").tokenizer.example("A", "cat").prompt[:1] == (1,)
    assert tiny.engine("llama").tokenizer.example("A", "cat").inputs.count(1) == 1
    assert len(tiny.engine("gpt2").tokenizer.example("A", "cat").prompt) == 1


@pytest.mark.parametrize("context", ["", "A {brace} and {}. "])
@pytest.mark.parametrize(
    ("prompt", "subject", "through_subject"),
    [
        ("Saturn is a kind of", "Saturn", "Saturn"),
        ("The author of Hamlet", "Hamlet", "The author of Hamlet"),
        ("Ann's dog is", "Ann", "Ann"),
        ("The café is in", "café", "The café"),
        ("北京是在", "北京", "北京"),
        ("Annecy is where Ann lives", "Ann", "Annecy is where Ann"),
        ("Paris, not Paris Hilton, is in", "Paris", "Paris"),
        ("Paris, not {} Hilton, is in", "Paris", "Paris, not Paris"),
        ("The set {x} is called", "{x}", "The set {x}"),
    ],
)
def test_the_subject_token_covers_its_last_character(tokenizer, context, prompt, subject, through_subject):
    example, position = tokenizer.locate(Request.parse(prompt, "Oslo", subject=subject), context + "{}")
    expected = context + through_subject
    assert tokenizer.decode(list(example.prompt[: position + 1])).startswith(expected)
    assert not tokenizer.decode(list(example.prompt[:position])).startswith(expected)


def test_what_cannot_be_read_is_refused(tokenizer):
    with pytest.raises(EditSuiteError, match="'Rome' is not in the prompt"):
        tokenizer.locate(Request.parse("The Louvre is in", "Oslo", subject="Rome"))
    with pytest.raises(EditSuiteError, match=f"reads {tiny.POSITIONS} at most"):
        tokenizer.example("The Louvre is in", "Oslo " * 300)
