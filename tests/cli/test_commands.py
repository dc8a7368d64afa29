import json
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import bnpclass as bnp
from bnpclass.base.messages import mention
from bnpclass.cli import main
from bnpclass.cli.messages import in_flags

ROOT = Path(bnp.__file__).parents[1]
PLAIN = "fit table.csv --x dose --y state --positive well --seed 3 --out out"
FIT = PLAIN + " --prior step"


@pytest.fixture(autouse=True)
def table(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rng = np.random.default_rng(0)
    dose = rng.uniform(0, 10, 80).round(2)
    frame = pd.DataFrame(
        {
            "id": [f"{number:03}" for number in range(80)],
            "dose": dose,
            "day": pd.date_range("2024-01-01", periods=80),
            "site": rng.choice(["=north", "south"], 80),
            "age": np.where(np.arange(80) < 3, np.nan, dose * 5),
            "state": np.where(rng.random(80) < np.where(dose < 5, 0.1, 0.9), "well", "ill"),
        }
    )
    frame.to_csv("table.csv", index=False)
    return frame


@pytest.fixture
def quick_report(monkeypatch):
    """Skip the figures, which take longer than the rest of a command."""
    monkeypatch.setattr(bnp.Fit, "report", lambda self, path, **options: None)


def run(command):
    return main(command.split())


def test_help_imports_no_numerical_library():
    script = (
        "import contextlib, json, runpy, sys\n"
        "with contextlib.suppress(SystemExit): runpy.run_module('bnpclass', run_name='__main__')\n"
        "print(json.dumps(list(sys.modules)))"
    )
    output = subprocess.check_output([sys.executable, "-c", script, "--help"], cwd=ROOT, text=True)
    *lines, modules = output.splitlines()
    assert lines[0].startswith("usage: bnpclass")
    assert not {"pymc", "pytensor", "numba", "numpy", "pandas"} & set(json.loads(modules))


@pytest.mark.parametrize("command", ["demo", "fit", "predict"])
def test_each_command_has_help(command, capsys):
    with pytest.raises(SystemExit, match="0"):
        run(f"{command} --help")
    assert "--out" in capsys.readouterr().out


def test_demo(capsys):
    assert run("demo") == 0
    curve = pd.read_csv("bnpclass-demo/curve.csv")
    assert list(curve) == ["incentive", "mean", "lower", "upper"]
    assert curve["mean"].iloc[0] == pytest.approx(0.34, abs=0.02)
    assert curve["mean"].iloc[-1] > 0.75
    assert "incentive" in Path("bnpclass-demo/report.html").read_text(encoding="utf-8")
    output, errors = capsys.readouterr()
    assert "Fit of Piecewise()" in output and "warning" not in errors


@pytest.mark.usefixtures("quick_report")
def test_fit_and_predict_agree_with_python(table, capsys):
    assert run(PLAIN) == 0
    assert "'well'" in capsys.readouterr().out
    assert run("predict out table.csv --out predictions.csv --ci-prob 0.5") == 0
    written = pd.read_csv("predictions.csv", dtype={"id": str})
    fit = bnp.fit("dose", "state", data=table, positive="well", random_seed=3, progressbar=False)
    for name, values in fit.curve(table, ci_prob=0.5).items():
        assert_allclose(written[name], values)
    assert written["id"].tolist() == table["id"].tolist()
    assert set(written["site"]) == {"'=north", "south"}


@pytest.mark.filterwarnings("default::UserWarning")
@pytest.mark.usefixtures("quick_report")
def test_dropped_rows_are_reported_in_one_line(capsys):
    assert run(FIT.replace("dose", "age") + " --missing drop --quiet") == 0
    assert capsys.readouterr() == (
        "",
        "bnpclass: warning: Dropped 3 of 80 rows for missing values (3 in 'age').\n",
    )
    assert run("predict out/fit.nc table.csv") == 1
    assert "--missing drop" in capsys.readouterr().err
    assert run("predict out/fit.nc table.csv --missing drop") == 0
    output, errors = capsys.readouterr()
    assert len(output.splitlines()) == 1 + 77
    assert "Dropped 3 of 80" in errors


@pytest.mark.usefixtures("quick_report")
def test_dates_and_the_priors_flags():
    flags = " --domain 2023-12-01 2024-05-01 --mean-jumps 3 --alpha 2 --method exact"
    assert run(PLAIN.replace("dose", "day") + flags) == 0
    days = pd.read_csv("out/curve.csv", parse_dates=["day"])["day"]
    assert days.tolist() == pd.date_range("2023-12-01", "2024-05-01").tolist()
    prior = bnp.load("out/fit.nc")._posterior.prior
    assert prior.alpha == 2
    assert_allclose(np.exp(prior.n_jumps.head(2)), [1 / 4, 3 / 16])


@pytest.mark.usefixtures("quick_report")
def test_text_covariates_predict_as_they_were_fitted(table):
    assert run(PLAIN + " --x site --prior voronoi") == 0
    assert not Path("out/curve.csv").exists()
    assert run("predict out table.csv --out predictions.csv") == 0
    assert_allclose(pd.read_csv("predictions.csv")["mean"], bnp.load("out/fit.nc").predict(table))


@pytest.mark.filterwarnings("default::UserWarning")
@pytest.mark.usefixtures("quick_report")
def test_a_fit_remembers_its_codes_for_missing_values_and_its_units(capsys):
    Path("table.csv").write_text("dose,state,n\n1 mg,well,9\n2 mg,ill,8\n-999,ill,3\n")
    assert run(FIT + " --weights n --missing-value=-999 --missing drop --method exact") == 0
    assert "2 rows (17 with their weights)" in capsys.readouterr().out
    for cell, status, message in [("-999", 1, "'-999' in"), ("2 g", 1, "in mg"), ("2", 0, "")]:
        Path("new.csv").write_text(f"dose\n{cell}\n")
        assert run("predict out new.csv") == status
        assert message in capsys.readouterr().err


@pytest.mark.filterwarnings("default::UserWarning")
@pytest.mark.usefixtures("quick_report")
def test_a_warnings_remedy_is_in_flags_wherever_it_is_printed(capsys):
    assert run(FIT + " --draws 10 --tune 10") == 0
    for text in capsys.readouterr():
        assert "such as --draws 1000 and --tune 10, or with --method exact." in text


def test_an_unwritable_folder_is_named_before_the_fit(monkeypatch, capsys):
    def deny(path):  # permissions would not stop a superuser
        raise PermissionError(13, "Permission denied", "out/tmp1234")

    monkeypatch.setattr("pathlib.Path.touch", deny)
    assert run(FIT + " --quiet") == 1
    assert "to out: Permission denied. Choose another --out" in capsys.readouterr().err


@pytest.mark.filterwarnings("default::UserWarning")
@pytest.mark.slow
def test_a_failed_report_keeps_the_fit_and_points_out_the_earlier_report(monkeypatch, capsys):
    monkeypatch.setattr(bnp.Fit, "report", lambda self, path, **options: 1 / 0)
    Path("out").mkdir()
    Path("out/report.html").write_text("earlier")
    assert run(FIT + " --quiet") == 1
    warning, error = capsys.readouterr().err.splitlines()
    assert "report.html is from an earlier fit" in warning
    assert "ZeroDivisionError" in error and "--traceback" in error
    assert len(bnp.load("out/fit.nc").observations.x) == 80


@pytest.mark.parametrize(
    ("command", "message"),
    [
        (FIT.replace("table", "absent"), "absent.csv: No such file"),
        (FIT.replace("dose", "dosis"), "are 'id', 'dose', 'day'"),
        (FIT.replace("dose", "age"), "pass --missing drop"),
        (FIT.replace("--positive well", ""), "with --positive"),
        (FIT + " --x state", "more than once"),
        (FIT + " --categorical site", "not given with --x"),
        (FIT + " --metric cosine", "--metric does not apply to --prior step"),
        (PLAIN + " --alpha 2 --no-smooth", "--alpha does not apply to --prior piecewise"),
        (PLAIN + " --adjust site --alpha 2", "--alpha does not apply to --prior piecewise"),
        (PLAIN + " --x site --method exact", "Use --method mcmc"),
        ("fit table.csv --x dose --y id --scale rank", "--likelihood categorical"),
        (FIT + " --x site", "Use --prior voronoi"),
        (FIT + " --x site --metric precomputed", "Fit it in Python"),
        (FIT + " --domain 0 5", "outside the domain"),
        (FIT + " --domain low high", "two numbers"),
        (FIT + " --encoding klingon", "klingon"),
        (FIT + " --out table.csv", "table.csv: File exists"),
        ("predict table.csv table.csv", "not a bnpclass fit"),
        ("predict table.csv table.csv --out table.csv", "would replace the input"),
    ],
)
def test_errors_take_one_line(command, message, capsys):
    assert run(command + " --quiet") == 1
    output, errors = capsys.readouterr()
    assert (output, errors.count("\n")) == ("", 1)
    assert errors.startswith("bnpclass: error: ") and message in errors


@pytest.mark.parametrize("command", ["", "fit table.csv", FIT + " --draws 0", FIT + " --alpha nan"])
def test_usage_errors_take_one_line(command, capsys):
    with pytest.raises(SystemExit, match="2"):
        run(command)
    assert capsys.readouterr().err.count("\n") == 1


@pytest.mark.parametrize(
    ("message", "expected"),
    [
        (mention("Use {draws} and\n{tune=1000}.", draws=4000), "Use --draws 4000 and --tune 1000."),
        (
            mention("Set {base_rate='auto'} or {relevance=False}."),
            "Set --base-rate auto or --no-relevance.",
        ),
        (mention("No {!r}. Use {Voronoi()}.", "{scale=3}"), "No '{scale=3}'. Use --prior voronoi."),
        (
            "Column draws=2 of max_cells" + mention(": {trials=}"),
            "Column draws=2 of max_cells: --trials",
        ),
        ("'scale=3' is not in Voronoi.csv", "'scale=3' is not in Voronoi.csv"),
    ],
)
def test_keywords_become_flags_but_user_text_stays(message, expected):
    assert in_flags(message) == in_flags(ValueError(message)) == expected


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")
@pytest.mark.slow
def test_ctrl_c_during_sampling_exits_cleanly(tmp_path):
    # The child reports when a sampling thread has started, so that the signal is not early.
    script = (
        "import signal, sys, threading\n"
        "from bnpclass.cli import main\n"
        "signal.signal(signal.SIGINT, signal.default_int_handler)\n"
        "threading.setprofile(lambda *event: (sys.setprofile(None), print(flush=True)))\n"
        "sys.exit(main())"
    )
    earlier = tmp_path / "fit.nc"
    earlier.write_text("earlier")
    flags = f"--x dose --y state --positive well --prior step --tune {10**9} --quiet".split()
    command = [
        sys.executable,
        "-c",
        script,
        "fit",
        tmp_path / "table.csv",
        "--out",
        tmp_path,
        *flags,
    ]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen(command, cwd=ROOT, text=True, **pipes) as child:
        try:
            child.stdout.readline()
            child.send_signal(signal.SIGINT)
            _, errors = child.communicate(timeout=120)
        finally:
            child.kill()
    assert (child.returncode, errors) == (130, "bnpclass: interrupted\n")
    assert earlier.read_text() == "earlier"


@pytest.mark.parametrize(
    ("flags", "expected"),
    [
        ("--scale auto", "Piecewise()"),
        ("--no-smooth --scale linear", "Piecewise(scale='linear', smooth=False)"),
        ("--domain 0 10", "Piecewise("),
        ("--scale rank --method exact", "StepFunction(scale='rank')"),
        ("--mean-jumps 3", "StepFunction("),
        ("--base-rate auto --scale rank", "StepFunction("),
        ("--base-rate auto --x site", "Voronoi("),
        ("--monotone increasing --max-jumps 9", "SmoothStepFunction("),
        ("--no-weighted", "Voronoi(weighted=False)"),
    ],
)
def test_flags_select_the_prior_that_has_them(flags, expected, monkeypatch):
    calls = []
    monkeypatch.setattr(bnp, "fit", lambda **options: calls.append(options) or 1 / 0)
    run(f"{PLAIN} {flags}")
    assert repr(calls[0]["prior"]).startswith(expected)


def test_a_likelihood_is_passed_on_only_if_given_and_says_how_to_read_y(monkeypatch):
    calls = []
    monkeypatch.setattr(bnp, "fit", lambda **options: calls.append(options) or 1 / 0)
    pd.DataFrame({"t": range(6), "n": [0, 7, 2, 3, 30, 1], "y": [0, 1] * 3}).to_csv("counts.csv")
    main(["fit", "counts.csv", "--x", "t", "--y", "n", "--likelihood", "poisson", "--quiet"])
    main(["fit", "counts.csv", "--x", "t", "--y", "y", "--quiet"])
    assert calls[0]["likelihood"] == "poisson" and isinstance(calls[0]["prior"], bnp.Piecewise)
    assert calls[0]["data"]["n"].tolist() == [0, 7, 2, 3, 30, 1]
    assert "likelihood" not in calls[1]


@pytest.mark.usefixtures("quick_report")
def test_validate_writes_what_python_returns(table, capsys):
    assert run(FIT + " --quiet") == 0
    fit = bnp.load("out/fit.nc")
    table.rename(columns={"state": "later"})[20:].to_csv("new.csv")
    for arguments, expected in [
        ("", fit.validate()),
        ("new.csv --y later --ci-prob 0.8", fit.validate(table[20:], ci_prob=0.8)),
        ("table.csv --risk 0.2 --risk 0.6", fit.decide([0.2, 0.6], table)),
    ]:
        assert run(f"validate out {arguments} --out scores.csv") == 0
        pd.testing.assert_frame_equal(pd.read_csv("scores.csv", index_col=0), expected)
    assert run("validate out new.csv") == 1
    assert "'state'" in capsys.readouterr().err.splitlines()[-1]
