import re

import matplotlib.pyplot as plt
import pandas as pd
import pytest

import bnpclass as bnp


def test_the_report_is_offline_ordered_and_keeps_text_as_text(tmp_path):
    name = "<script>alert(1)</script> $a$"
    data = bnp.datasets.thornton().rename(columns={"incentive": name})
    options = {"prior": bnp.StepFunction(), "random_seed": 7, "progressbar": False}
    fit = bnp.fit(name, "collected", trials="offered", data=data, **options)
    own = plt.figure()
    fit.report(tmp_path / "report.html")
    page = re.sub(r'base64,[^"]*', "", (tmp_path / "report.html").read_text(encoding="utf-8"))
    assert plt.get_fignums() == [own.number]
    assert "<script" not in page + fit._repr_html_()
    assert "&lt;script&gt;" in page
    assert all(url.startswith("data:") for url in re.findall(r'(?:src|href)="([^"]*)"', page))
    headings = [heading.split()[0].strip(",") for heading in re.findall("<h2>(.*)</h2>", page)]
    assert " ".join(headings) == (
        "Data Finding Curve Effect Minimum Thresholds Method Sensitivity Posterior Diagnostics "
        "Versions"
    )
    for text in ("1,956 events", "unadjusted association", "between 0 and 0.09456", "<td>7</td>"):
        assert text in page
    assert "n_jumps" not in page.split("<h2>Curve")[0]


def text_of(fit, path, **options):
    fit.report(path / "report.html", **options)
    return re.sub(r'base64,[^"]*', "", (path / "report.html").read_text(encoding="utf-8"))


def test_every_interval_follows_ci_prob_and_refits_can_be_left_out(
    thornton_fit, tmp_path, monkeypatch
):
    monkeypatch.delattr("bnpclass.results.statements.sensitivity.infer")
    page = text_of(thornton_fit, tmp_path, ci_prob=0.5, sensitivity=False)
    first = thornton_fit.thresholds(ci_prob=0.5).iloc[0]
    assert f"({first.change_lower:+.2g} to {first.change_upper:+.2g})" in page
    assert "50% interval" in page and "50% band" in page and "<th>75%</th>" in page
    assert "90%" not in page and "Sensitivity" not in page
    assert "assumed independent" in page


@pytest.mark.slow
def test_sensitivity_leads_with_the_dose_that_moves_most(tmp_path):
    trials, events = [100_000, 100_000, 2], [50_000, 50_000, 2]
    fit = bnp.fit([0, 1, 2], events, trials=trials, method="exact", progressbar=False)
    largest = fit.sensitivity()["max_change"].max()
    assert largest > 0.05
    assert f"moves by up to {largest:.3f}, at x 2. " in text_of(fit, tmp_path)


@pytest.mark.filterwarnings("ignore:.*too few")
def test_categories_and_binary_covariates_are_labelled_points(tmp_path):
    frame = pd.DataFrame({"site": ["north", "south"] * 20, "smoker": [0, 0, 1, 1] * 10})
    y, options = [0, 1, 1, 1, 0] * 8, {"draws": 10, "tune": 10, "progressbar": False}
    by_site = bnp.fit(frame[["site"]], y, **options)
    assert by_site.curve(["south", "north"])["x"].values.tolist() == ["south", "north"]
    assert {"f(north)", "f(south)"} <= set(by_site.summary().index)
    both = bnp.fit(frame, y, **options)
    assert both.curve()["site"].values.tolist() == frame["site"].tolist()
    assert "Thresholds" not in text_of(both, tmp_path, sensitivity=False)
    alone = bnp.fit(frame["smoker"], y, **options)
    for ax in (both.plot(features="smoker")[0, 0], alone.plot()):
        assert [label.get_text() for label in ax.get_xticklabels()] == ["0", "1"]
        assert all(line.get_linestyle() == "None" for line in ax.lines)
