import peft
import pytest
import torch

import tiny
from editsuite.engine import WorkingCopy
from editsuite_plugins.editors.dropout import SeededDropout
from editsuite_plugins.editors.lora import LowRankAdapters
from naive import Stock, in_a_row


def trained_by_peft(engine, h, *groups):
    """One adapter, with a new optimiser for each group."""
    stock, adaptive = Stock(engine), h.lora_type == "adalora"
    options = {
        "target_modules": h.target_modules,
        "layers_to_transform": h.layers or None,
        "lora_alpha": h.lora_alpha,
        "fan_in_fan_out": engine.architecture.model_type == "gpt2",
    }
    config = (
        peft.AdaLoraConfig(init_r=h.init_r, total_step=100, task_type="CAUSAL_LM", **options)
        if adaptive
        else peft.LoraConfig(r=h.rank, task_type="CAUSAL_LM", **options)
    )
    model = peft.get_peft_model(stock.model, config).eval()
    start = LowRankAdapters(engine, h, groups[:1]).factors()
    assert set(start) == {name for name, module in stock.model.named_modules() if hasattr(module, "lora_A")}
    for name, factors in start.items():
        layer, (a, _, b) = stock.model.get_submodule(name), (factor[0].detach() for factor in factors)
        for holder, value in ((layer.lora_A, a), (layer.lora_B, b.T)):
            next(holder.parameters()).data.copy_(value)

    for group in groups:
        optimizer = torch.optim.Adam(model.parameters(), lr=h.lr, weight_decay=h.weight_decay)
        for _ in range(h.num_steps):
            for first in range(0, len(group.requests), h.batch_size):
                optimizer.zero_grad()
                model(**labelled(stock, group.requests[first : first + h.batch_size])).loss.backward()
                optimizer.step()
    return stock


def labelled(stock, requests):
    rows = [torch.tensor(stock.ids(f"{r.prompt} {r.target_new}")) for r in requests]
    labels = torch.nn.utils.rnn.pad_sequence(rows, batch_first=True, padding_value=-100).to(tiny.DEVICE)
    ids = labels.clamp(min=0)
    for row, request in zip(labels, requests, strict=True):
        row[: len(stock.ids(request.prompt))] = -100
    return {"input_ids": ids, "labels": labels}


both_forms = pytest.mark.parametrize(
    "form", [{}, {"lora_type": "adalora", "lr": 0.02}], ids=["lora", "adalora"]
)


@both_forms
@pytest.mark.parametrize(
    ("name", "settings"),
    [
        ("gpt2", {}),
        ("gptj", {"target_modules": ["fc_in", "fc_out"], "batch_size": 2}),
        ("llama", {"layers": [1, 3], "weight_decay": 0.1}),
    ],
    ids=str,
)
def test_it_agrees_with_peft_from_the_same_start(name, settings, form):
    engine, groups = tiny.engine(name), tiny.groups(3, tiny.REQUESTS[:4])
    editor = tiny.editor("lora", engine, lora_dropout=0, **settings, **form)
    for group, found in zip(groups, tiny.scores(engine, editor.edit(groups)), strict=True):
        tiny.assert_same(found, trained_by_peft(engine, editor.hparams, group).scores())
        tiny.assert_differ(found, Stock(engine).scores())


@both_forms
def test_a_sequence_keeps_training_one_adapter_as_peft_does(form):
    engine, groups = tiny.engine(), tiny.groups(2, tiny.REQUESTS[:5])
    editor = tiny.editor("lora", WorkingCopy(engine), lora_dropout=0, **form)
    *_, found = in_a_row(editor, groups)
    tiny.assert_same(found, trained_by_peft(engine, editor.hparams, *groups).scores())


def test_dropout_changes_the_edit():
    engine, groups = tiny.engine(), tiny.groups()[:1]
    edits = [tiny.editor("lora", engine, lora_dropout=rate).edit(groups)[0] for rate in (0, 0.3)]
    tiny.assert_differ(*tiny.scores(engine, edits))


def test_dropout_masks_are_unbiased_and_unrelated():
    dropout, ones = SeededDropout(0.25, [1, 2], torch.device("cpu")), torch.ones(2, 8, 4096)
    masks = torch.stack([dropout(ones, step) for step in range(3)]).flatten(0, 2)
    assert masks.unique().tolist() == pytest.approx([0, 4 / 3])
    assert masks.mean().item() == pytest.approx(1, abs=0.01)
    tiny.assert_same(masks.corrcoef(), torch.eye(len(masks)), 0.08)
