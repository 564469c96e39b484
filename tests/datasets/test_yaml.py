"""YAML as people type it."""

import pytest

from editsuite import EditSuiteError
from editsuite.contracts import read_yaml
from editsuite.runner.arguments import settings


def test_no_number_is_octal_or_sexagesimal(write):
    path = write("h.yaml", "steps: 020\nlayers: [8, -1, 0, 1_000]\nname: 1:30\n")
    assert read_yaml(path) == {"steps": "020", "layers": [8, -1, 0, 1000], "name": "1:30"}
    assert settings("--x", "steps=020,n=20,revision=1234") == {"steps": "020", "n": 20, "revision": "1234"}


def test_aliases_and_merges_are_read(write):
    path = write("h.yaml", "a: &a {x: 1}\nb: {c: &c {<<: *a, x: 2}}\nd: {<<: *c}\n")
    assert read_yaml(path) == {"a": {"x": 1}, "b": {"c": {"x": 2}}, "d": {"x": 2}}


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"a: 1\nb:\n\tc: 2\n", "Line 3 is indented with a tab"),
        ("a: 1\nb:\xa02\nc: 3\n".encode(), "Line 2 has a no-break space"),
        (b"```yaml\na: 1\n```\n", "Line 1 is a code fence"),
        (b"a: 1\nb: 2020-13-45\n", "line 2, column 4: this is not a valid timestamp"),
        ("a: café\n".encode("latin-1"), "not plain UTF-8"),
    ],
)
def test_a_slip_is_named(content, cause, tmp_path):
    (tmp_path / "h.yaml").write_bytes(content)
    with pytest.raises(EditSuiteError, match=rf"h\.yaml.*{cause}"):
        read_yaml(tmp_path / "h.yaml")


def test_a_card_cannot_repeat_a_key(write, refusal):
    card = write("facts/README.md", "---\nlicense: mit\nlicense: other\n---\n")
    assert "README.md, line 3, column 1: 'license' is given twice" in refusal(card.parent)
