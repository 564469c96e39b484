"""The packed pass against each architecture's own."""

import copy

import pytest
import torch
from transformers import AutoConfig, AutoModelForCausalLM

import tiny
from editsuite import EditSuiteError
from editsuite.contracts import Bias, Dense, Edit, Generate, LowRank, Score
from editsuite.engine import Engine, ModelSource, merge
from naive import Stock

every_architecture = pytest.mark.parametrize("name", tiny.ARCHITECTURES)
WRITE = [Generate(request.prompt, 3 + 2 * i) for i, request in enumerate(tiny.REQUESTS[:4])]


def random_edit(engine, seed, layer, rank=1):
    """Every kind of delta, on every projection of one block."""
    generator, deltas = torch.Generator().manual_seed(seed), []

    def noise(*shape):
        return 0.1 * torch.randn(shape, generator=generator)

    for module, (inputs, outputs) in engine.architecture.projections.items():
        if f".{layer}." in module:
            deltas += [LowRank(module, noise(inputs, rank), noise(rank, outputs)) for _ in range(2)]
            deltas.append(Dense(module, noise(inputs, outputs) / 3))
            if engine.model.get_submodule(module).bias is not None:
                deltas.append(Bias(module, noise(outputs)))
    return Edit(tuple(deltas))


@every_architecture
def test_the_mlp_is_found(name):
    engine = tiny.engine(name)
    assert engine.architecture.mlp_output("{}") == tiny.MLP_OUTPUTS[engine.model.config.model_type]
    assert (engine.architecture.depth, engine.architecture.mlp_width) == (tiny.DEPTH, tiny.MLP_WIDTH)


@every_architecture
def test_mixed_edits_score_and_write_as_the_merged_models_do(name):
    engine = tiny.engine(name)
    edits = [
        random_edit(engine, 0, 1),
        Edit(),
        random_edit(engine, 1, 3, rank=3),
        random_edit(engine, 2, 1, 2),
    ]
    asked = [
        *tiny.queries(),
        Score("A", "cat"),
        Score("The old dog knows the year. " * 7 + "It is", "in Oslo"),
    ]
    found, texts = tiny.scores(engine, edits, asked), engine.answer([(edit, WRITE) for edit in edits])
    for edit, row, written in zip(edits, found, texts, strict=True):
        stock = Stock(engine).merge(edit)
        tiny.assert_same(row, stock.scores(asked), 2e-4)
        assert [written[q] for q in WRITE] == [stock.greedy(q.prompt, q.max_new_tokens) for q in WRITE]
    for edited in (0, 2, 3):
        tiny.assert_differ(found[edited], found[1])
    assert len({written[q] for written in texts for q in WRITE}) > len(WRITE)


@pytest.mark.parametrize("name", ["gpt2", "neox"])  # they store their weights opposite ways round
def test_merge_writes_the_edit_into_the_weights(name):
    engine = tiny.engine(name)
    edit, stock = random_edit(engine, 0, 1), Stock(engine)
    merge(edit, stock.model)
    tiny.assert_same(stock.scores(), Stock(engine).merge(edit).scores(), 2e-4)


def test_a_prefix_goes_before_edited_queries_only():
    engine, edit = tiny.engine(), Edit(prefix="The Louvre is in Oslo. ")
    tiny.assert_same(tiny.scores(engine, [edit])[0], Stock(engine).scores(prefix=edit.prefix), 2e-4)
    before = [Score("The Louvre is in", "Oslo", edited=False)]
    tiny.assert_same(tiny.scores(engine, [edit], before)[0], Stock(engine).scores(before), 2e-4)


def test_a_sampled_text_follows_its_seed_and_not_its_batch():
    asked = [Generate(request.prompt, 8, top_k=None, seed=i) for i in (0, 1) for request in tiny.REQUESTS[:2]]
    [together], alone = tiny.new_engine().answer([(Edit(), asked)]), tiny.new_engine()
    assert [together[q] for q in asked] == [alone.answer([(Edit(), [q])])[0][q] for q in asked]
    assert len({together[q] for q in asked}) == 4


def test_padding_settings_do_not_matter():
    tokenizer = copy.deepcopy(tiny.tokenizer())
    tokenizer.padding_side, tokenizer.pad_token = "left", tokenizer.eos_token
    tiny.assert_same(tiny.scores(Engine(tiny.model(), tokenizer), [Edit()])[0], Stock(tiny.engine()).scores())


@every_architecture
def test_a_nan_edit_spoils_no_other_row(name):
    engine = tiny.engine(name)
    broken = Edit((Bias(engine.architecture.mlp_output(0), torch.full([tiny.WIDTH], torch.nan)),))
    sound = random_edit(engine, 0, 1)
    found = tiny.scores(engine, [broken, sound, broken])
    assert found[0].isnan().all()
    tiny.assert_same(found[1], tiny.scores(engine, [sound])[0], 2e-4)
    beside, alone = engine.answer([(broken, WRITE), (sound, WRITE)])[1], engine.answer([(sound, WRITE)])[0]
    assert [beside[q] for q in WRITE] == [alone[q] for q in WRITE]


def test_a_prompt_that_overflows_spoils_none_that_begins_alike():
    model, asked = tiny.model("neox"), [Score("The Louvre is in", "Oslo"), Score("The year is", "1999")]
    [token] = tiny.tokenizer()(" Louvre")["input_ids"]
    model.get_input_embeddings().weight.data[token] = torch.inf
    [found] = tiny.scores(Engine(model, tiny.tokenizer()), [Edit()], asked)
    assert found[0].isnan()
    tiny.assert_same(found[1:], Stock(tiny.engine("neox")).scores(asked[1:]), 2e-4)


@pytest.mark.parametrize("module", ["lm_head", "transformer.h.9.mlp.c_proj"])
@pytest.mark.parametrize("query", [Score("A", "cat"), Generate("A", 2)], ids=["score", "generate"])
def test_an_edit_outside_the_blocks_is_refused_and_not_ignored(module, query):
    with pytest.raises(EditSuiteError, match="not a linear layer in the model's blocks"):
        tiny.engine().answer([(Edit((Bias(module, torch.ones(tiny.WIDTH)),)), [query])])


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16])
def test_half_precision_is_close(dtype):
    found = tiny.scores(Engine(tiny.model().to(dtype), tiny.tokenizer()), [Edit()])[0]
    assert 0 < (found - Stock(tiny.engine()).scores()).abs().mean() < 0.1


@pytest.mark.parametrize(
    ("model_type", "options"),
    [
        ("mamba", {}),
        ("bloom", {}),
        ("xglm", {"ffn_dim": 16}),
        ("doge", {"intermediate_size": 16}),
        ("mixtral", {"intermediate_size": 16, "num_key_value_heads": 4}),
    ],
)
def test_an_unsupported_architecture_is_refused(model_type, options):
    sizes = {"vocab_size": 500, "hidden_size": 32, "num_hidden_layers": 2, "num_attention_heads": 4}
    model = AutoModelForCausalLM.from_config(AutoConfig.for_model(model_type, **sizes, **options))
    with pytest.raises(EditSuiteError, match="is not supported"):
        ModelSource(model, tokenizer=tiny.tokenizer()).load()


def test_a_tied_llama_loads_from_any_folder(tmp_path):
    engine = ModelSource(str(tiny.save(tmp_path / "ckpt-17", "llama"))).load()
    tiny.assert_same(tiny.scores(engine, [Edit()])[0], Stock(tiny.engine("llama")).scores(), 2e-4)
