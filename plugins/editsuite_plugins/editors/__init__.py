"""The built-in editors."""

from editsuite import Plugin, hookimpl
from editsuite_plugins.editors import easyedit


@hookimpl
def editsuite_editors() -> list[Plugin]:
    return [
        Plugin("none", "Changes nothing, to score the unedited model", f"{__name__}.none:Unedited"),
        Plugin("ft", "Fine-tunes one MLP projection within a bound", f"{__name__}.ft:FT"),
        Plugin("lora", "Trains low-rank adapters, plain or AdaLoRA", f"{__name__}.lora:LoRA"),
        Plugin("rome", "A rank-one update of one MLP (Meng et al. 2022)", f"{__name__}.rome:ROME"),
        Plugin("memit", "Spreads updates over several MLPs (Meng et al. 2023)", f"{__name__}.memit:MEMIT"),
        Plugin(
            "easyeditor",
            "Runs one of EasyEdit's own methods, as in easyeditor:ROME",
            f"{__name__}.easyedit.bridge:Bridge",
            easyedit.why_unavailable(),
        ),
    ]
