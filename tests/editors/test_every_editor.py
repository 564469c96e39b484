"""What holds for every editor."""

import pytest
import torch

import tiny
from editsuite.contracts import Edit
from editsuite.engine import Engine
from naive import Stock

EDITORS = {name: (name, {}) for name in ("ft", "lora", "rome", "memit")}
EDITORS["adalora"] = ("lora", {"lora_type": "adalora", "lr": 0.02})
every_editor = pytest.mark.parametrize(("editor", "settings"), EDITORS.values(), ids=EDITORS)


@pytest.mark.parametrize("name", tiny.ARCHITECTURES)
@every_editor
def test_an_edit_over_its_rows_equals_the_merged_model(editor, settings, name):
    engine = tiny.engine(name)
    edits = tiny.editor(editor, engine, **settings).edit(tiny.groups(2, tiny.REQUESTS[:3]))
    *found, unedited = tiny.scores(engine, [*edits, Edit()])
    for edit, row in zip(edits, found, strict=True):
        tiny.assert_same(row, Stock(engine).merge(edit).scores())
        tiny.assert_differ(row, unedited)


@pytest.mark.parametrize(("name", "size"), [("gpt2", 1), ("gemma2", 3)])
@every_editor
def test_an_edit_does_not_depend_on_its_batch_order_or_memory(editor, settings, name, size):
    engine, groups = tiny.new_engine(name), tiny.groups(size)
    if editor == "lora":
        settings = settings | {"lora_dropout": 0.3, "batch_size": 2}
    made = tiny.editor(editor, engine, **settings)

    def scores(groups):
        engine.searched.clear()
        return tiny.scores(engine, made.edit(groups))

    together = scores(groups)
    tiny.assert_differ(together[0], together[1])
    tiny.assert_same(scores(groups[::-1]).flip(0), together)
    tiny.assert_same(torch.cat([scores([group]) for group in groups]), together)
    engine.budget.share = 1e-9
    tiny.assert_same(scores(groups), together)


@every_editor
def test_a_group_that_goes_nan_spoils_no_other(editor, settings):
    engine, groups = tiny.new_engine("neox"), tiny.groups(1, tiny.REQUESTS[:4])
    asked = tiny.queries(tiny.REQUESTS[1:4])
    made = tiny.editor(editor, engine, **settings)
    expected = tiny.scores(engine, made.edit(groups[1:]), asked)
    [token] = tiny.tokenizer()(" Louvre")["input_ids"]
    engine.model.get_input_embeddings().weight.data[token] = torch.nan
    engine.searched.clear()
    found = tiny.scores(engine, made.edit(groups), asked)
    assert found[0].isnan().all()
    tiny.assert_same(found[1:], expected)


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16], ids=str)
@every_editor
def test_half_precision_gives_much_the_same_edit(editor, settings, dtype):
    def efficacy(engine):
        edits = tiny.editor(editor, engine, **settings).edit(tiny.groups(1, tiny.REQUESTS[:1]))
        return tiny.scores(engine, [*edits, Edit()], tiny.queries()[:1])[:, 0]

    (after, before), (half, _) = (
        efficacy(tiny.engine()),
        efficacy(Engine(tiny.model().to(dtype), tiny.tokenizer())),
    )
    assert abs(half - after) < 0.25 * (before - after)
