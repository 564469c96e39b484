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
        Plugin("r_rome", "ROME with one key throughout (Gupta et al. 2024)", f"{__name__}.r_rome:RROME"),
        Plugin(
            "alphaedit", "MEMIT within a null space (Fang et al. 2024)", f"{__name__}.alphaedit:AlphaEdit"
        ),
        Plugin(
            "adaptive",
            "MEMIT that spares similar subjects, at each fact's own strength",
            f"{__name__}.adaptive:Adaptive",
        ),
        Plugin("in_context", "Puts the fact in the prompt", f"{__name__}.in_context:InContext"),
        Plugin(
            "easyeditor",
            "Runs one of EasyEdit's own methods, as in easyeditor:ROME",
            f"{__name__}.easyedit.bridge:Bridge",
            easyedit.why_unavailable(),
        ),
    ]
