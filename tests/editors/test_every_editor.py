"""Our editors under the checks that plugin authors get."""

import tiny
from editsuite.testing import EditorChecks


class Ours(EditorChecks):
    architectures = tiny.ARCHITECTURES

    def __init_subclass__(cls, editor, **settings):
        cls.editor, cls.settings = editor, tiny.SETTINGS[editor] | settings


class TestNone(Ours, editor="none"):
    architectures = ("gpt2",)
    changes_scores = False


class TestFT(Ours, editor="ft"):
    pass


class TestLoRA(Ours, editor="lora", lora_dropout=0.3, batch_size=2):
    pass


class TestAdaLoRA(Ours, editor="lora", lora_dropout=0.3, batch_size=2, lora_type="adalora", lr=0.02):
    pass


class TestROME(Ours, editor="rome"):
    pass


class TestRROME(Ours, editor="r_rome"):
    architectures = ("gpt2", "gemma2")


class TestMEMIT(Ours, editor="memit"):
    pass


class TestAlphaEdit(Ours, editor="alphaedit"):
    architectures = ("gpt2", "gemma2")


class TestAdaptive(Ours, editor="adaptive"):
    architectures = ("gpt2", "llama")


class TestInContext(Ours, editor="in_context"):
    architectures = ("gpt2", "llama")
    moves_toward_target = False
