import re

import matplotlib.pyplot as plt

import bnpclass as bnp


def test_the_report_is_offline_ordered_and_keeps_text_as_text(tmp_path):
    name = "<script>alert(1)</script> $a$"
    data = bnp.datasets.thornton().rename(columns={"incentive": name})
    fit = bnp.fit(name, "collected", trials="offered", data=data, random_seed=7, progressbar=False)
    own = plt.figure()
    fit.report(tmp_path / "report.html")
    page = re.sub(r'base64,[^"]*', "", (tmp_path / "report.html").read_text(encoding="utf-8"))
    assert plt.get_fignums() == [own.number]
    assert "<script" not in page + fit._repr_html_()
    assert "&lt;script&gt;" in page
    assert all(url.startswith("data:") for url in re.findall(r'(?:src|href)="([^"]*)"', page))
    headings = [heading.split()[0].strip(",") for heading in re.findall("<h2>(.*)</h2>", page)]
    assert " ".join(headings) == (
        "Data Finding Curve Thresholds Sensitivity Posterior Diagnostics Versions"
    )
    for text in ("1,956 events", "unadjusted association", "between 0 and 0.09456", "<td>7</td>"):
        assert text in page
    assert "n_jumps" not in page.split("<h2>Curve")[0]
