from copy import deepcopy

import pytest

import editsuite
import tiny
from editsuite import EditSuiteError
from editsuite.contracts import Edit, Generate, Read, Request, Score
from editsuite.engine import Engine
from editsuite.engine.chat import Chat
from naive import Stock

TURNS = (
    "{{ bos_token }}{% for m in messages %}[{{ m.role }}]{{ m.content }}</s>{% endfor %}"
    "{% if add_generation_prompt %}[assistant]{% endif %}"
)
SPACED = (
    "{% for m in messages %}"
    "{{ '[I] ' ~ m.content ~ ' [/I]' if m.role == 'user' else ' ' ~ m.content }}{% endfor %}"
)
SYSTEM = "The Louvre is old."


def instruct(template=TURNS):
    tokenizer = deepcopy(tiny.tokenizer_for("llama"))
    tokenizer.chat_template = template
    return tokenizer


@pytest.fixture(scope="module")
def engine():
    return Engine(tiny.model("llama"), instruct(), chat=Chat.of(instruct(), SYSTEM))


def conversation(prompt):
    turns = [{"role": "system", "content": SYSTEM}, {"role": "user", "content": prompt}]
    return instruct().apply_chat_template(turns, add_generation_prompt=True)["input_ids"]


def test_a_prompt_is_the_templates_own_tokens_with_one_bos(engine):
    example = engine.tokenizer.example("The Louvre is in ", "Oslo")
    assert list(example.prompt) == conversation("The Louvre is in")
    assert example.inputs.count(engine.tokenizer.stock.bos_token_id) == 1
    assert engine.tokenizer.decode([*example.prompt, *example.target]).endswith("[assistant]Oslo")


def test_an_answer_has_a_space_where_the_template_gives_it_one():
    assert str(Chat.of(instruct(SPACED))) == "[I] {} [/I] "


def test_the_subject_is_found_in_the_users_turn(engine):
    request = Request.parse("The Louvre is in", "Oslo", subject="The Louvre")
    example, position = engine.tokenizer.locate(request, "A dog. {}")
    assert engine.tokenizer.decode(list(example.prompt[: position + 1])).endswith("[user]A dog. The Louvre")


def test_an_edit_is_trained_scored_and_continued_in_the_conversation(engine):
    request = tiny.REQUESTS[0]
    [edit] = tiny.editor("ft", engine, num_steps=40, norm_constraint=None).edit(tiny.groups(1, [request]))
    score, write = Score(request.prompt, "Oslo"), Generate(request.prompt, 6)
    [answers] = engine.answer([(edit, [score, write])])
    log_probs = Stock(engine).merge(edit).log_probs(conversation(request.prompt))[-1]
    assert answers[score].token_nlls[0] == pytest.approx(
        -log_probs[answers[score].tokens[0]].item(), abs=1e-3
    )
    assert answers[write].startswith("Oslo")


def test_ordinary_text_is_not_wrapped(engine):
    asked = [Read("The old dog knows the year.")]
    [plain], [wrapped] = (e.answer([(Edit(), asked)]) for e in (tiny.engine("llama"), engine))
    assert wrapped[asked[0]].token_nlls == pytest.approx(plain[asked[0]].token_nlls, abs=1e-4)


def test_each_conversation_is_a_run_of_its_own(tmp_path):
    def run(**options):
        model, task = tiny.model("llama"), tiny.write_task(tmp_path, tiny.FACTS[:1])
        results = editsuite.run(
            task, "none", model, tokenizer=instruct(), output_path=tmp_path, quiet=True, **options
        )
        return results.runs[0].path, results.samples["perplexingness"][0]

    runs = [run(), run(apply_chat_template=True), run(apply_chat_template=True, system_instruction="A")]
    assert [len(set(column)) for column in zip(*runs, strict=True)] == [3, 3]
    with pytest.raises(EditSuiteError, match="needs --apply_chat_template"):
        run(system_instruction="A")


@pytest.mark.parametrize(
    ("template", "message"),
    [(None, "has no chat template"), ("{{ raise_exception('No system role') }}", "No system role")],
)
def test_a_missing_or_refusing_template_is_named(template, message):
    with pytest.raises(EditSuiteError, match=message):
        Chat.of(instruct(template), SYSTEM)
