import pandas as pd
import pytest
import xarray as xr

from bnpclass.cli.writing import with_curve, write_csv


def test_formulas_stay_text_and_numbers_stay_numbers(tmp_path):
    texts = ["=1+1", "+A1", "-2+3", "@SUM(A1)", " =1", "-2.5", "a=b"]
    frame = pd.DataFrame({"=name": texts, "kind": pd.Categorical(texts), "x": -1.5})
    write_csv(frame, tmp_path / "out.csv")
    expected = [f"'{text}" for text in texts[:5]] + texts[5:]
    assert pd.read_csv(tmp_path / "out.csv").to_dict("list") == {
        "'=name": expected,
        "kind": expected,
        "x": [-1.5] * 7,
    }


def test_results_do_not_overwrite_columns_of_the_same_name():
    curve = xr.Dataset({name: ("point", [0.5]) for name in ("mean", "lower", "upper")})
    frame = with_curve(pd.DataFrame({"mean": [7], "mean_input": [8]}), curve)
    assert frame.iloc[0].tolist() == [7, 8, 0.5, 0.5, 0.5]
    assert frame["mean"].tolist() == [0.5]


def test_an_interrupted_write_leaves_the_earlier_file(tmp_path):
    class Interrupts:
        def __str__(self):
            raise KeyboardInterrupt

    path = tmp_path / "out.csv"
    path.write_text("earlier")
    with pytest.raises(KeyboardInterrupt):
        write_csv(pd.DataFrame({"x": [1, Interrupts()]}), path)
    assert path.read_text() == "earlier"
    assert list(tmp_path.iterdir()) == [path]


def test_a_failed_write_names_the_users_file(monkeypatch, tmp_path):
    def deny(self, path, **options):
        raise PermissionError(13, "Permission denied", str(path))

    monkeypatch.setattr(pd.DataFrame, "to_csv", deny)
    with pytest.raises(PermissionError, match=r"predictions\.csv"):
        write_csv(pd.DataFrame({"a": [1]}), tmp_path / "predictions.csv")


def test_excel_is_told_the_encoding(tmp_path):
    write_csv(pd.DataFrame({"site": ["Z\u00fcrich"]}), tmp_path / "out.csv")
    assert (tmp_path / "out.csv").read_bytes().startswith(b"\xef\xbb\xbfsite")
