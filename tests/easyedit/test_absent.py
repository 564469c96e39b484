import os
import subprocess
import sys

import pytest

LISTING = """
import sys, editsuite
from importlib.util import find_spec
plugins = editsuite.list_plugins()
print("installed" if find_spec("easyeditor") else plugins, "torch" in sys.modules)
"""


def test_listing_says_how_to_get_easyedit_without_importing_torch():
    environment = {key: value for key, value in os.environ.items() if key != "PYTHONPATH"}
    output = subprocess.check_output([sys.executable, "-c", LISTING], env=environment, text=True)
    if output.startswith("installed"):
        pytest.skip("easyeditor is installed in this environment")
    assert "git clone https://github.com/zjunlp/EasyEdit" in output
    assert output.endswith("False\n")
