"""`analyze`, the terminal and the files."""

import csv
import json
import shutil
import subprocess
import sys

import matplotlib.figure
import pytest
from click.testing import CliRunner
from rich.cells import cell_len

import editsuite
from analysis.synthetic import fail, rows, table, write_run
from editsuite import registry
from editsuite.analysis import analyze_runs
from editsuite.cli.analyze import analyze
from editsuite.contracts import Analysis, Analyzer, EditSuiteError, Figure, Table

AWKWARD_NAME = r"=1+1 [red]$\x{$ 50%&#_^~<b>"


@pytest.fixture
def install(monkeypatch):
    """Adds an analyzer called `extra` that returns what the given function does."""

    def install(function):
        plugin = type("Extra", (Analyzer,), {"analyze": lambda self, runs: function()})
        entries = (
            registry.Entry("analyzer", "extra", "package", "1", target=plugin),
            *registry.list_plugins(),
        )
        monkeypatch.setattr(registry, "list_plugins", lambda: entries)

    return install


def test_results(make, tmp_path):
    make([fail(row) if row["case_id"] < 3 else row for row in rows()], "owner/model", editor="ft", seed=4)
    make(rows(), "owner/model")
    results = editsuite.analyze(tmp_path, analyzers=["correlation"], quiet=True)
    assert (len(results.samples), results.failed) == (240, 3)
    assert results.samples.iloc[0, :4].to_dict() == {
        "model": "model",
        "task": "facts",
        "editor": "ft",
        "seed": 4,
    }
    means = results.samples.groupby("editor").efficacy.agg(["mean", "sem", "count"])
    summary = results.summary.query("score == 'efficacy'")[["mean", "stderr", "n"]]
    assert summary.to_numpy() == pytest.approx(means.to_numpy())
    stored = json.loads(json.dumps(results.to_json()))["correlation"]["tables"][0]["rows"][0]
    assert stored["r low"] == table(results.analyses["correlation"])[0]["r"].low


def test_runs_are_named_by_what_differs(make, tmp_path):
    for weight in (2000.0, 500.0):
        make(rows(2), editor="memit", hparams={"layers": [1], "weight": weight})
    make(rows(2), hparams={"layers": [1]}, preset="gpt2")
    make(rows(2), hparams={"layers": [2]}, preset="gpt2.paper")
    make(rows(2), "other", hparams={"layers": [3]}, preset="other")
    editors = [run.label["editor"] for run in editsuite.analyze(tmp_path, analyzers=[], quiet=True).runs]
    assert editors == [
        "memit (weight=500)",
        "memit (weight=2000)",
        "rome (gpt2)",
        "rome (gpt2.paper)",
        "rome",
    ]


@pytest.mark.parametrize("full", [False, True])
def test_the_terminal_fits_80_columns_and_cuts_no_number(make, capsys, monkeypatch, full):
    monkeypatch.setenv("COLUMNS", "80")
    settings = [
        {"model": model, "hparams": {"mom2_update_weight": weight}} for model in "ab" for weight in (1, 2)
    ]
    results = analyze_runs(
        [make(rows(15, seed=i), task="hierarchydata_paper", **s) for i, s in enumerate(settings)]
    )
    results.show(full)
    printed = capsys.readouterr().out
    assert max(map(cell_len, printed.splitlines())) <= 80
    for row in table(results.analyses["correlation"]):
        assert "{0.value:.3f} [{0.low:.3f}, {0.high:.3f}]".format(row["Spearman"]) in printed
    assert ("not run" in printed) == full


def test_the_terminal_warns_of_what_limits_the_numbers(make, capsys):
    samples = [fail(row, "[bold]NaN\x1b[2J") if row["case_id"] < 2 else row for row in rows(10)]
    results = analyze_runs([make(samples, finished=False, note="It is [red]model-written.")])
    results.show()
    printed = " ".join(capsys.readouterr().out.split())
    assert "unfinished: its numbers cover 20 of 40 cases" in printed
    assert "2 of 20 cases failed, which enter no statistic: [bold]NaN [2J (2)" in printed
    assert "facts: It is [red]model-written." in printed
    assert results.summary.set_index("score").n["efficacy"] == 18


@pytest.mark.parametrize(
    ("function", "reason"),
    [
        (lambda: 1 / 0, "ZeroDivisionError"),
        (lambda: Analysis(tables=[Table("Odd", [{"x": float("nan")}])]), "'x' is nan in the table 'Odd'"),
    ],
)
def test_a_broken_analyzer_stops_no_other(make, install, capsys, function, reason):
    install(function)
    results = analyze_runs([make(rows(10))], ["extra", "correlation"])
    results.show()
    assert reason in results.to_json()["extra"]["error"]
    assert reason in " ".join(capsys.readouterr().out.split())
    assert results.analyses["correlation"].tables


def test_a_broken_figure_stops_no_other_file(make, install, tmp_path):
    install(lambda: Analysis(figures=[Figure("Odd", lambda canvas: 1 / 0)]))
    page = analyze_runs([make(rows(2))], ["extra"]).write(tmp_path)
    assert "The figure extra could not be drawn: ZeroDivisionError" in page.read_text()


def test_an_unknown_analyzer_is_an_error(make):
    with pytest.raises(EditSuiteError, match="Did you mean 'levels'"):
        analyze_runs([make(rows(2))], ["level"])


def test_writing_again_removes_only_the_reports_own_outdated_files(make):
    run = make(rows(10))
    analyze_runs([run], ["correlation"]).write(run.path)
    assert (run.path / "figures/correlation.pdf").exists()
    (run.path / "tables/mine.csv").write_text("mine")
    analyze_runs([run], []).write(run.path)
    left = {path.name for path in run.path.rglob("[!.]*.*") if not path.name.startswith("overview")}
    assert left == {"results.json", "samples.jsonl", "report.html", "mine.csv"}


@pytest.fixture(scope="module")
def grid_report(tmp_path_factory):
    """The folder of a report in which every analyzer has a result, and an editor has an awkward name."""
    root = tmp_path_factory.mktemp("grid")
    shared = {"task": "hierarchydata_paper", "editor": AWKWARD_NAME}
    for seed, (model, weight) in enumerate([("a", 1), ("a", 1), ("a", 100), ("b", 1)]):
        samples = [
            {**row, "category": f"[{row['chain'] % 18}]*"} for row in rows(40, seed=seed, facts=model == "b")
        ]
        write_run(root, samples, model, seed=seed, hparams={"weight": weight}, **shared)
    result = CliRunner().invoke(analyze, [str(root), "--output-path", str(root / "out")])
    assert result.output.splitlines()[-1] == f"Report: {root / 'out/report.html'}"
    assert "failed:" not in result.output
    return root / "out"


def test_every_figure_is_drawn(grid_report):
    stems = [
        "correlation",
        "levels_efficacy",
        "levels_perplexingness",
        "mediation",
        "models_hierarchydata_paper",
        "sweep_weight",
    ]
    assert sorted(path.stem for path in grid_report.glob("figures/*.png")) == stems
    for stem in stems:
        pdf = (grid_report / f"figures/{stem}.pdf").read_bytes()
        assert b"/FontFile2" in pdf and b"/Type3" not in pdf


def test_a_swept_value_stays_inside_the_figure(make):
    runs = [make(rows(), hparams={"mom2_update_weight": weight}) for weight in (500, 2000, 5000, 50000)]
    results = editsuite.analyze(*(run.path for run in runs), analyzers=["correlation"], quiet=True)
    figure = results.analyses["correlation"].figures[0]
    canvas = matplotlib.figure.Figure(figure.size, layout="constrained")
    with matplotlib.rc_context({"font.size": 8, "axes.titlesize": 8}):
        figure.draw(canvas)
        canvas.draw_without_rendering()
    title = canvas.axes[-1].title
    assert "50000" in title.get_text() and title.get_window_extent().x1 <= canvas.bbox.x1


def test_names_stay_text_in_csv_and_latex(grid_report):
    with (grid_report / "tables/correlation.csv").open(newline="") as file:
        row = list(csv.DictReader(file))[-1]
    assert row["editor"] == f"'{AWKWARD_NAME}"
    assert float(row["r low"]) < float(row["r"]) < float(row["r high"])
    escaped = r"=1+1 {[}red]\$\textbackslash{}x\{\$ 50\%\&\#\_\textasciicircum{}\textasciitilde{}\textless{}b"
    assert escaped in (grid_report / "tables/correlation.tex").read_text()


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="pdflatex is not on PATH")
def test_the_latex_compiles(grid_report, tmp_path):
    tables = "\n\\clearpage\n".join(path.read_text() for path in grid_report.glob("tables/*.tex"))
    assert r"\begin{longtable}" in tables
    preamble = r"\documentclass{article}\usepackage{booktabs,graphicx,longtable}"
    (tmp_path / "all.tex").write_text(f"{preamble}\\begin{{document}}\n{tables}\\end{{document}}")
    done = subprocess.run(
        ["pdflatex", "-halt-on-error", "all.tex"], cwd=tmp_path, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout[-2000:]


def test_analysing_imports_nothing_heavy(make):
    heavy = {"torch", "matplotlib", "statsmodels", "scipy.stats"}
    code = f"import sys, editsuite; editsuite.analyze(sys.argv[1]); assert not {heavy} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", code, make(rows(10)).path], check=True)
