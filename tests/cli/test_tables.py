"""Reading users' files, through the flags of `bnpclass fit`."""

import datetime
import shlex
from pathlib import Path
from zipfile import ZipFile

import numpy as np
import openpyxl
import pandas as pd
import pytest

from bnpclass.base import limits
from bnpclass.cli.arguments import build_parser
from bnpclass.cli.commands import read_frame

CLEAN = "dose,cured\n1.5,yes\n-2,no\n1200.25,yes\n"


@pytest.fixture
def read(tmp_path):
    def read(content, flags="", name="table.csv", kinds=None, keep_all=False):
        path = tmp_path / name
        if content is not None:
            path.write_bytes(content if isinstance(content, bytes) else content.encode())
        arguments = ["fit", str(path), "--x", "dose", "--y", "cured", *shlex.split(flags)]
        kinds = kinds or {"dose": None, "cured": "outcome"}
        return read_frame(build_parser().parse_args(arguments), kinds, keep_all=keep_all)

    return read


@pytest.fixture
def read_book(read, tmp_path):
    def read_book(sheets, flags=""):
        book = openpyxl.Workbook()
        for title, rows in sheets.items():
            sheet = book.create_sheet(title)
            for row in rows:
                sheet.append(row)
        book.save(tmp_path / "book.xlsx")
        return read(None, flags, name="book.xlsx")

    return read_book


def column(*cells, delimiter=";"):
    return f"dose{delimiter}cured\n" + "".join(f"{cell}{delimiter}1\n" for cell in cells)


SAME = {
    "clean": (CLEAN, ""),
    "byte order mark": ("\ufeff" + CLEAN, ""),
    "capitals": (CLEAN.replace("dose", "DOSE"), ""),
    "both cases": ("Dose,dose,cured\n0,1.5,yes\n0,-2,no\n0,1200.25,yes\n", ""),
    "crlf": (CLEAN.replace("\n", "\r\n"), ""),
    "cr": (CLEAN.replace("\n", "\r"), ""),
    "tabs": (CLEAN.replace(",", "\t"), ""),
    "decimal commas": (CLEAN.replace(",", ";").replace(".", ","), ""),
    "quoted decimal commas": ('dose,cured\n"1,5",yes\n-2,no\n"1.200,25",yes', ""),
    "thousands": (CLEAN.replace("1200.25", '"1,200.25"').replace("-", "\u2212"), ""),
    "blank rows": ("\n" + CLEAN.replace("\n", "\n,\n \n"), ""),
    "title": ('Trial 7, "dose" study; by site\ndose\n\n' + CLEAN, ""),
    "spaces": (' dose , "cured" \n 1.5\u00a0, yes\n"-2" ,no \n1200.25 ,yes\n', ""),
    "trailing delimiters": (CLEAN.replace("\n", ",\n"), ""),
    "after the rows only": ("dose,cured\n1.5,yes,\n-2,no,\n1200.25,yes,\n", ""),
    "quoted line break": ('dose,note,cured\n1.5,"a\nb,c",yes\n-2,,no\n1200.25,5" ,yes\n', ""),
    "utf-16": (CLEAN.encode("utf-16"), "--encoding utf-16"),
    "other delimiter": (CLEAN.replace(",", ":"), "--delimiter :"),
    "long preamble": ("dose,cured\n" * 150 + CLEAN, "--header-row 151"),
    "footer": (CLEAN + "Total,3\n\nSource: us\n", "--skip-footer 2"),
}


@pytest.mark.parametrize(("content", "flags"), SAME.values(), ids=SAME)
def test_untidy_files_give_the_clean_result(read, content, flags):
    frame = read(content, flags)
    assert frame.to_dict("list") == {"dose": [1.5, -2, 1200.25], "cured": ["yes", "no", "yes"]}


REFUSED = {
    "wrong name": ("Title\nDoses,cured,\n1,0,", "no column 'dose'.*are 'Doses', 'cured'\\.$"),
    "no name found": ("Title\na;b\n1,5;2,5", "are 'a', 'b'.*--header-row"),
    "two cases": ("Dose,DOSE,cured\n1,2,0", "no column 'dose'.*are 'Dose', 'DOSE'"),
    "repeated name": ("dose,dose,cured\n1,2,0", "2 columns"),
    "empty": ("", "no column names"),
    "header only": ("dose,cured\n", "no rows"),
    "encoding": ("dose,cured\n1,sí".encode("cp1252"), "--encoding"),
    "unquoted decimal comma": ("cured,dose\n1,2\n0,2,5\n", "Row 3 has 3 fields"),
    "one in every row": ("cured,dose\n0,2,5\n1,3,5", "Row 2 has 3 fields"),
    "one before an empty cell": ("dose,cured,note\n2,1,\n2,0,1,\n", "Row 3 has 4 fields"),
    "short row": ("id,dose,cured,n\n1,2,0,1\n2,1,1\n", "Row 3 has 3 fields"),
    "stray quote": ('dose,cured,note\n1,0,"a\n2,1,b\n3,1,c\n', "row 2.*quotation mark"),
    "total": ("id,dose,cured\na,1,0\nb,2,1\nTotal,3,1\n", "row, 4.*--skip-footer 1"),
    "all": ("id,dose,cured\na,1,0\nb,2,1\nAll,3,1\n", "row, 4.*--skip-footer 1"),
    "mean": ("id,dose,cured\na,1,0\nb,2,1\nMean:,3,1\n", "row, 4.*--skip-footer 1"),
    "month or day": (column("Jan-20", "Feb-20"), "'Jan-20' in row 2.*--date-format %b-%y"),
    "weeks": (column("2020-W01", "2020-W02"), "--categorical"),
    "code among numbers": (column(1, "?"), "missing='drop'.*'\\?' in 'dose'\\.$"),
    "code among labels": (column("EU", "NA"), "'NA' in 'dose'.*--not-missing NA"),
    "stray word": (column(1, "about 2", 3), "'about 2' in row 3 of column 'dose'"),
    "units": (column("1 mg", "2 g"), "'1 mg' in row 2"),
    "spreadsheet error": (column(1, 2, "#DIV/0!"), "'#DIV/0!' in row 4.*spreadsheet's error"),
    "one among labels": (column("a", "b", "#REF!"), "'#REF!' in row 4.*spreadsheet's error"),
    "two currencies": (column("$1", "€2"), "row 2.*another unit than '€2' in row 3"),
    "percent or proportion": (column("15%", "0.2"), "another unit than '0.2'"),
    "word beside units": (column("1 mg", "2 mg", "much"), "'much' in row 4.*not a number"),
    "mixed years": (column("13/02/2024", "14/02/24"), "'14/02/24' in row 3.*two digits"),
    "no such day in words": (column("01jan2020", "30feb2020"), "'30feb2020' in row 3"),
    "short year in words": (column("01jan20", "02feb20"), "--date-format"),
    "another language": (column("Mittwoch, 1. Januar 2020", "2 de mayo de 2020"), "as a date"),
    "a label per row": (column(*(f"case {n}" for n in range(30))), "30 different.*--categorical"),
    "mixed marks": (column("1.5", "2.5", "3,5"), "'3,5' in row 4"),
    "comma or thousands": (column("950", "1,234"), "'1,234' in row 3.*--decimal"),
    "point or thousands": (column("1.234", "34.343", delimiter="\t"), "--decimal"),
    "day or month": (column("01/02/2024", "01/03/2024"), "%d/%m/%Y or .*%m/%d/%Y"),
    "both orders": (column("13/02/2024", "02/13/2024"), "one format"),
    "short year": (column("13/02/24", "14/02/24"), "--date-format"),
    "no such day": (column("2024-02-01", "2024-02-30"), "'2024-02-30' in row 3"),
    "some time zones": (column("2024-02-01 10:00Z", "2024-02-01 11:00"), "time zone"),
}


@pytest.mark.parametrize(("content", "message"), REFUSED.values(), ids=REFUSED)
def test_faults_and_ambiguities_are_named(read, content, message):
    with pytest.raises(ValueError, match=message):
        read(content)


@pytest.mark.parametrize(
    ("content", "flags", "expected"),
    [
        (column("950", "1,234"), "--decimal ,", [950, 1.234]),
        (column("950", "1,234"), "--decimal .", [950, 1234]),
        (column("950", "1.234", delimiter=","), "", [950, 1.234]),
        (column("0,125", "1,234"), "", [0.125, 1.234]),
        (column("$1 200.50", "1e-3"), "", [1200.5, 0.001]),
        (column("1700000000.0000012"), "", [1700000000.0000012]),
        (column(2**60, 2**60 + 1), "", [2**60, 2**60 + 1]),
        (column("¥120", "¥1,200.5"), "", [120, 1200.5]),
        (column("CHF 120", "CHF 1'200.50"), "", [120, 1200.5]),
        (column("$ 120", "-$ 5", "($7.50)"), "", [120, -5, -7.5]),
        (column("€ 120", "€ 1.200,50"), "", [120, 1200.5]),
        (column("120 zł", "7,5 zł"), "", [120, 7.5]),
        (column("₹1,20,000", "₹500"), "", [120_000, 500]),
        (column("15%", "7.5 %"), "", [15, 7.5]),
        (column("120 mg/m2", "80mg/m2"), "", [120, 80]),
        (column("60 mL/min/1.73m²", "90 mL/min/1.73m²"), "", [60, 90]),
        (column("ICD 10", "ICD 11"), "", ["ICD 10", "ICD 11"]),
        (column("EU", "NA"), "--not-missing NA", ["EU", "NA"]),
        (column("Mayo 20", "Q1", "Q2"), "", ["Mayo 20", "Q1", "Q2"]),
        ("sex,dose,cured\nAll,1,0\nAll,2,1\n", "", [1, 2]),
        (column("small", "average", "tall"), "", ["small", "average", "tall"]),
        (column("None", "Mild", "-"), "", ["None", "Mild", "-"]),
        ("dose,cured\nlow,0\nTotal,1\n", "--skip-footer 0", ["low", "Total"]),
    ],
)
def test_values(read, content, flags, expected):
    assert read(content, flags)["dose"].tolist() == expected


def test_a_decimal_comma_elsewhere_makes_points_thousands(read):
    frame = read("dose\tpay\n1,5\t34.343\n2\t61.793\n", kinds={"dose": None, "pay": None})
    assert frame["pay"].tolist() == [34343, 61793]


def test_a_single_column_with_decimal_commas(read):
    assert read("dose\n1,5\n2\n", kinds={"dose": "number"})["dose"].tolist() == [1.5, 2]


@pytest.mark.parametrize(
    ("cells", "flags"),
    [
        (["2024-05-01", "2024-06-13"], ""),
        (["2024/05/01", "2024/06/13"], ""),
        (["01.05.2024", "13.06.2024"], ""),
        (["5/1/2024", "6/13/2024"], ""),
        (["1 May 2024", "13 Jun 2024"], ""),
        (["01may2024", "13JUN2024"], ""),
        (["01MAY2024:00:00:00", "13JUN2024:00:00:00"], ""),
        (["Wednesday, May 1, 2024", "Thursday, June 13, 2024"], ""),
        (["Wed 01/05/2024", "Thu 13/06/2024"], ""),
        (["1st May 2024", "June 13th, 2024"], ""),
        (["01/05/24", "13/06/24"], "--date-format %d/%m/%y"),
        (["20240501", "20240613"], "--date-format %Y%m%d"),
    ],
)
def test_dates(read, cells, flags):
    expected = pd.to_datetime(["2024-05-01", "2024-06-13"])
    assert read(column(*cells), flags)["dose"].tolist() == expected.tolist()


@pytest.mark.parametrize(
    ("cells", "flags"),
    [
        (["Jan 2020", "Oct 2021"], ""),
        (["January 2020", "October 2021"], ""),
        (["01/2020", "10/2021"], ""),
        (["2020/1", "2021/10"], ""),
        (["2020M01", "2021M10"], ""),
        (["2020Q1", "2021-Q4"], ""),
        (["Q1 2020", "Q4 2021"], ""),
        (["Jan-20", "Oct-21"], "--date-format %b-%y"),
    ],
)
def test_months_and_quarters_are_their_first_days(read, cells, flags):
    expected = pd.to_datetime(["2020-01-01", "2021-10-01"])
    assert read(column(*cells), flags)["dose"].tolist() == expected.tolist()


@pytest.mark.parametrize("label", ["Subtotal", "All", "All ages", "North Total", "Total (north)"])
def test_summaries_within_a_table_need_a_choice(read, label):
    content = f"id,dose,cured\na,1,0\n{label},9,1\nb,2,1\nTotal,9,1\n"
    with pytest.raises(ValueError, match=r"first in row 3, column 1.*--summary-rows drop"):
        read(content, "--skip-footer 1")
    with pytest.warns(UserWarning, match="Dropped 2 summary rows"):
        assert read(content, "--summary-rows drop")["dose"].tolist() == [1, 2]
    assert read(content, "--summary-rows keep")["dose"].tolist() == [1, 9, 2, 9]


@pytest.mark.parametrize(
    ("content", "absent"),
    [
        ('dose\n1\n""\n2\n', [0, 1, 0]),
        ('dose\n1\n\n2\n""\n\n', [0, 1, 0, 1]),
        ("dose,id\n,\n1,a\n\n2,b\n,\n", [1, 0, 0]),
    ],
)
def test_empty_records_are_missing_values_in_a_table_to_predict(read, content, absent):
    options = {"kinds": {"dose": "number"}, "keep_all": True}
    with pytest.raises(ValueError, match="missing values"):
        read(content, **options)
    assert read(content, "--missing drop", **options)["dose"].isna().tolist() == absent


def test_a_label_that_looks_missing_is_a_label_only_among_labels(read):
    content = "region,dose,cured\nNA,1,yes\nEU,NA,no\nEU,2,NA\n"
    kinds = {"region": None, "dose": None, "cured": "outcome"}
    with pytest.warns(UserWarning, match="'NA' in 'region'.*--not-missing NA"):
        read(content, "--missing drop", kinds=kinds)
    read(content, "--missing drop --missing-value NA", kinds=kinds)
    frame = read(content, "--missing drop --not-missing NA", kinds=kinds)
    assert frame.isna().sum().tolist() == [0, 1, 1]


COUNTS = {"group": None, "cured": "count", "n": "count"}
TOTALS = {
    "last": ("men,3,10 women,5,20 Gesamtergebnis,8,30", [10, 20]),
    "first": ("Both,8,30 men,3,10 women,5,20", [10, 20]),
    "in the middle": ("men,3,10 tous,8,30 women,5,20", [10, 20]),
    "after two equal rows": ("men,3,10 women,3,10 beide,6,20", [10, 10]),
    "first block of one": ("c,1,7 cc,1,7 a,3,10 b,5,20 ab,8,30 x,9,37", [7, 10, 20]),
    "below numbers": ("1,3,10 2,5,20 Summe,8,30", [10, 20]),
    "within each x": ("1,8,30 2,9,50 1,3,10 2,5,20 1,5,20 2,4,30", [10, 20, 20, 30]),
    "before a remainder": ("m,30,100 f,50,200 beide,80,300 rest,2,9", [100, 200, 9]),
    "a label in each of two years": (
        "m,3,10 m,4,11 f,5,20 f,6,21 beide,8,30 beide,10,32",
        [10, 11, 20, 21],
    ),
    "over an unread column, in two years": (
        "1,3,10 2,4,11 1,5,20 2,6,21 1,8,30 2,10,32 1,1,12 2,2,13 1,6,14 2,7,15 1,7,26 2,9,28",
        [10, 11, 20, 21, 12, 13, 14, 15],
    ),
    "subtotals": (
        "a,3,10 b,5,20 ab,8,30 c,1,7 cc,1,7 d,2,5 e,1,6 de,3,11 x,12,48",
        [10, 20, 7, 5, 6],
    ),
}


@pytest.mark.parametrize(("rows", "kept"), TOTALS.values(), ids=TOTALS)
def test_totals_are_noticed_by_their_counts_whatever_their_label(read, rows, kept):
    content = "group,cured,n\n" + rows.replace(" ", "\n")
    with pytest.raises(ValueError, match=r"sum of other rows.*--summary-rows drop"):
        read(content, kinds=COUNTS)
    with pytest.warns(UserWarning, match="Dropped"):
        assert read(content, "--summary-rows drop", kinds=COUNTS)["n"].tolist() == kept


@pytest.mark.parametrize(
    ("rows", "flags"),
    [
        ("a,3,10 b,5,20 c,8,30", "--summary-rows keep"),
        ("a,3,10 b,5,20 c,9,30", ""),
        ("a,30,100 b,30,100", ""),
        ("a,3,10 a,3,10 b,9,20 b,9,20", ""),
        ("a,0,10 b,0,10 c,0,20 d,5,20", ""),
    ],
)
def test_rows_that_are_no_totals_stay(read, rows, flags):
    content = "group,cured,n\n" + rows.replace(" ", "\n")
    assert len(read(content, flags, kinds=COUNTS)) == len(rows.split())


@pytest.mark.parametrize("cell", ["yes", "TRUE", "15%"])
def test_text_among_counts_points_to_weights(read, cell):
    with pytest.raises(ValueError, match=f"'{cell}' in row 2.*must be a count.*--weights"):
        read(f"group,cured,n\na,{cell},10\n", kinds=COUNTS)


@pytest.mark.parametrize(
    ("cells", "message"), [((45296, 45335), "serial numbers"), ((20240105, 20240213), "%Y%m%d")]
)
def test_dates_written_as_numbers_are_pointed_out(read, cells, message):
    content = "visit_date\n{}\n{}\n".format(*cells)
    with pytest.warns(UserWarning, match=message):
        read(content, kinds={"visit_date": None})


def test_a_name_may_differ_in_case_and_underscores(read):
    assert read("Unit Price\n3\n", kinds={"unit_price": None})["unit_price"].tolist() == [3]


def test_near_twins_among_labels_are_named(read):
    with pytest.warns(UserWarning, match=r"'North', 'north', 'north\.'.*--categorical dose"):
        read(column("north", "North", "north.", "south"))
    assert read(column("A+", "A-", "<5", ">5", "v1.5", "v15", "other"))["dose"].nunique() == 7


def test_a_total_is_noticed_beside_a_suppressed_cell(read):
    content = "group,cured,n\na,3,10\nb,5,20\nc,NA,30\nd,7,40\nGesamt,19,100\n"
    with pytest.raises(ValueError, match="Row 6 is the sum of other rows"):
        read(content, "--missing drop", kinds=COUNTS)


def test_a_code_for_missing_values_may_have_a_decimal_comma(read):
    frame = read("dose;cured\n1,5;yes\n-99,90;no\n", "--missing-value=-99,9 --missing drop")
    assert frame["dose"].isna().tolist() == [False, True]


def test_missing_values(read):
    frame = read(
        column(1, "", "NA", ".", "-999.0", "refused"),
        "--missing-value=-999 --missing-value refused --missing drop",
    )
    assert frame["dose"].isna().tolist() == [False] + [True] * 5


@pytest.mark.parametrize("labels", [["<=50K", ">50K"], ["+", "-"], ["1", "-"], ["None", "Some"]])
def test_outcome_labels_stay_labels(read, labels):
    assert read("dose,cured\n1,{}\n2,{}\n".format(*labels))["cured"].tolist() == labels


def test_the_row_limit_stops_the_reading(read, monkeypatch):
    monkeypatch.setattr(limits, "MAX_ROWS", 2)
    with pytest.raises(ValueError, match="the limit is 2"):
        read(CLEAN + "a row that is never reached")


def test_workbook_with_a_title_and_numbers_as_text(read_book):
    rows = [["Trial"], [], [None, "dose ", "cured"], [None, 1.234, True], [], [None, "2,5", False]]
    frame = read_book({"Notes": [["dose"]], "Data": rows})
    assert frame.to_dict("list") == {"dose": [1.234, 2.5], "cured": ["True", "False"]}


def test_workbook_dates_and_short_rows(read_book):
    dates = [datetime.datetime(2024, 2, 1), datetime.datetime(2024, 2, 3, 12, 30)]
    frame = read_book({"Data": [["dose", "cured"], [dates[0], 1], [dates[1]]]}, "--missing drop")
    assert frame["dose"].tolist() == dates
    assert frame["cured"].isna().tolist() == [False, True]


def test_two_sheets_that_fit_need_a_choice(read_book):
    sheets = {year: [["dose", "cured"], [int(year), 1]] for year in ("2023", "2024")}
    with pytest.raises(ValueError, match=r"'2023', '2024'.*--sheet"):
        read_book(sheets)
    with pytest.raises(ValueError, match=r"no sheet '2025'.*'2023', '2024'"):
        read_book(sheets, "--sheet 2025")
    assert read_book(sheets, "--sheet 2024")["dose"].tolist() == [2024]


@pytest.mark.parametrize(("name", "message"), [("a.xlsx", "not an xlsx"), ("a.xls", "Save the")])
def test_other_formats(read, name, message):
    with pytest.raises(ValueError, match=message):
        read(CLEAN, name=name)


@pytest.mark.parametrize("word", ["today", "now"])
@pytest.mark.parametrize("form", ["2024-01-{}", "{}/01/2024"])
def test_the_present_is_no_date(read, word, form):
    with pytest.raises(ValueError, match=f"'{word}' in row 5"):
        read(column(*map(form.format, (13, 14, 15)), word))


def test_levels_are_in_the_order_of_their_numbers(read):
    frame = read(column(10, 2, 1), kinds={"dose": "category"})
    assert frame["dose"].cat.categories.tolist() == ["1", "2", "10"]


def test_a_very_long_field_is_read(read):
    assert read(f"dose,cured,note\n5,1,{'a' * 200_000}\n")["dose"].tolist() == [5]


def test_a_line_break_in_a_workbooks_header_is_a_space(read, tmp_path):
    book = openpyxl.Workbook()
    for row in [["dose_x000D_\nin mg"], [5]]:
        book.active.append(row)
    book.save(tmp_path / "book.xlsx")
    assert read(None, name="book.xlsx", kinds={"dose in mg": None})["dose in mg"].tolist() == [5]


def test_a_strict_workbook_is_named(read, tmp_path):
    openpyxl.Workbook().save(tmp_path / "plain.xlsx")
    usual, strict = b"schemas.openxmlformats.org/%s/2006", b"purl.oclc.org/ooxml/%s"
    with ZipFile(tmp_path / "plain.xlsx") as plain, ZipFile(tmp_path / "book.xlsx", "w") as book:
        for name in plain.namelist():
            content = plain.read(name)
            for part in (b"spreadsheetml", b"officeDocument"):
                content = content.replace(usual % part, strict % part)
            book.writestr(name, content)
    with pytest.raises(ValueError, match="Strict Open XML"):
        read(None, name="book.xlsx")


@pytest.mark.parametrize("suffix", ["dta", "parquet"])
def test_typed_files_keep_their_types_and_value_labels(read, tmp_path, suffix):
    levels = ["5 to 9", "10 to 14", "Refused"]
    table = pd.DataFrame(
        {
            "Dose": [1.234, -9, np.nan],
            "age": pd.Categorical(levels, levels, ordered=True),
            "day": pd.date_range("2024-01-31", periods=3),
            "site": [10, 2, 1],
            "cured": ["no", "yes", ""],
        }
    )
    (table.to_stata if suffix == "dta" else table.to_parquet)(tmp_path / f"table.{suffix}")
    kinds = {"dose": None, "age": None, "day": None, "site": "category", "cured": "outcome"}
    flags = "--missing drop --missing-value=-9 --missing-value Refused"
    frame = read(None, flags, name=f"table.{suffix}", kinds=kinds)
    assert frame.iloc[0].tolist() == [1.234, "5 to 9", table["day"][0], 10, "no"]
    assert frame.isna().sum().tolist() == [2, 1, 0, 0, 1]
    assert frame["age"].cat.ordered and frame["age"].cat.categories.tolist() == levels
    assert frame["site"].cat.categories.tolist() == [1, 2, 10]


def test_a_sas_transport_file_keeps_its_zeros(read):
    frame = read((Path(__file__).parents[1] / "data/table.xpt").read_bytes(), name="table.XPT")
    assert frame.to_dict("list") == {"dose": [0, 1.5, 3], "cured": [0, 1, 0]}


@pytest.mark.parametrize("suffix", ["dta", "parquet", "sas7bdat", "xpt"])
def test_a_damaged_typed_file_is_named(read, suffix):
    with pytest.raises(ValueError, match=f"Cannot read .*table.{suffix}"):
        read(column(1, 2), name=f"table.{suffix}")
