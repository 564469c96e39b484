"""The bridge to EasyEdit (Wang et al. 2023), which runs its methods from the user's own checkout."""

from importlib.util import find_spec

PACKAGE = "easyeditor"


def why_unavailable() -> str | None:
    if find_spec(PACKAGE):
        return None
    return "needs EasyEdit: git clone https://github.com/zjunlp/EasyEdit and put that folder on PYTHONPATH"
