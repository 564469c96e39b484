"""`editsuite validate`."""

import subprocess
import sys

import pytest

import editsuite

FACTS = """\
    Subject,Prompt,Ground Truth,Target New,Paraphrases,Neighbours,Generation Prompts,Topic
    Ann,{} is in,Rome,Oslo,{} lives in|{} stays in,Bo is in,Ann is,people
    Cy,He is in,,Oslo,,Bo is in,,people
    ,It is in,Rome,Oslo,,,,
    """


def test_it_says_what_it_understood(write, cli):
    result = cli("validate", write("a.csv", FACTS), "--metrics", "paraphrase_score,neighborhood_score")
    assert result.exit_code == 0
    assert result.output.splitlines() == [
        "a: 3 case(s), no bad records",
        "  columns       subject, prompt, ground_truth (as target_true), target_new, paraphrases, "
        "neighbours (as neighborhood), generation_prompts",
        "  requests      3, 2 with a true target",
        "  paraphrase    2 probe(s) in 1 case(s)",
        "  neighborhood  1 probe(s) in 1 case(s)",
        "  generation    1 probe(s) in 1 case(s), which these metrics do not score",
        "  left out      1 neighborhood probe(s) of cases without a true target",
        "  labels        topic",
        "  metrics       paraphrase_score, neighborhood_score",
        "2 case(s) lack a locatable subject, which editors such as ROME and MEMIT need:",
        "  a.csv, line 3: the subject 'Cy' is not in the prompt 'He is in'.",
        "  a.csv, line 4: there is no subject.",
    ]


def test_it_names_every_bad_record(write, cli):
    path = write("a.csv", "subject,prompt,target_new\n" + "Ann,{} is in,\n" * 50 + "Cy,He is in,Oslo\n")
    result = cli("validate", "--task", path)
    assert result.exit_code == 1
    assert all(f"a.csv, line {line}: " in result.output for line in range(2, 53))


def test_a_subject_is_required_by_the_editor(write):
    path = write("a.csv", FACTS)
    assert len(editsuite.validate(path, editor="ft")[0].without_subject) == 2
    with pytest.raises(editsuite.EditSuiteError, match="2 bad records"):
        editsuite.validate(path, editor="ft,rome")


@pytest.mark.parametrize("label", ["Status", "efficacy", "Model"])
def test_a_label_cannot_hide_a_result(label, write):
    with pytest.raises(editsuite.EditSuiteError, match=f"label '{label.lower()}'"):
        editsuite.validate(write("a.csv", f"prompt,target_new,{label}\nIt is in,Oslo,x\n"))


def test_it_imports_no_torch(write):
    program = "import sys, editsuite; editsuite.validate(sys.argv[1]); assert 'torch' not in sys.modules"
    subprocess.run([sys.executable, "-c", program, write("a.csv", FACTS)], check=True)
