"""The flags of each command. This module imports no numerical library."""

import argparse
import math
from collections.abc import Callable
from pathlib import Path
from typing import Any, NoReturn

import bnpclass

PRIORS = {flag: name for flag, (name, _) in bnpclass.PRIORS.items()}
# Flags that go to the prior under the same name.
PRIOR_OPTIONS = (
    "alpha",
    "beta",
    "base_rate",
    "domain",
    "scale",
    "monotone",
    "max_jumps",
    "cutoffs",
    "cutoff_side",
    "max_pieces",
    "smooth",
    "centers",
    "metric",
    "standardize",
    "weighted",
    "relevance",
    "max_cells",
)

_FIT_EXAMPLES = """\
examples:
  bnpclass fit titanic.csv --x age --y survived --missing drop --out titanic
  bnpclass fit assay.xlsx --x dose --y killed --trials exposed --prior smooth-step
  bnpclass fit sites.tsv --x east --x north --y state --positive occupied
  bnpclass fit children.csv --x distance --y immunized --adjust age --groups village --by sex
  bnpclass fit pbc.csv --x bili --y status --time years --positive 2 --adjust age --horizon 5
  bnpclass fit nhanes.xpt --x bmi --y diabetes --survey-weights w --strata s --psu p
"""


class _Parser(argparse.ArgumentParser):
    def __init__(self, **kwargs: Any) -> None:
        # An abbreviation that works today would break when a flag is added.
        super().__init__(
            allow_abbrev=False, formatter_class=argparse.RawDescriptionHelpFormatter, **kwargs
        )

    def error(self, message: str) -> NoReturn:
        self.exit(2, f"bnpclass: error: {message}. See '{self.prog} --help'.\n")


def build_parser() -> argparse.ArgumentParser:
    """Return the parser of the whole command line."""
    parser = _Parser(
        prog="bnpclass",
        description="Estimate how the probability of a yes/no outcome depends on covariates.",
        epilog="Start with 'bnpclass demo'. Each command has its own --help.",
    )
    parser.add_argument("--version", action="version", version=f"bnpclass {bnpclass.__version__}")
    commands = parser.add_subparsers(dest="command", required=True, title="commands")
    for command in (_demo(commands), _fit(commands), _predict(commands), _validate(commands)):
        command.add_argument("--quiet", action="store_true", help="print only warnings and errors")
        command.add_argument("--traceback", action="store_true", help="show where an error arose")
    return parser


def _demo(commands: Any) -> argparse.ArgumentParser:
    parser = commands.add_parser(
        "demo",
        help="fit a small real table and write its report",
        description="Fit Thornton's (2008) experiment in Malawi: whether people collected an HIV\n"
        "test result, against a cash incentive. Writes report.html, fit.nc and curve.csv.",
    )
    _add_folder(parser, "bnpclass-demo")
    return parser


def _fit(commands: Any) -> argparse.ArgumentParser:
    parser = commands.add_parser(
        "fit",
        help="fit a table and write its report",
        usage="%(prog)s FILE --x COLUMN [--x COLUMN ...] --y COLUMN [options]",
        description="Fit a table. Writes report.html, fit.nc and, for one covariate, curve.csv.",
        epilog=_FIT_EXAMPLES,
    )
    parser.add_argument(
        "file", type=Path, metavar="FILE", help="a CSV, TSV, xlsx, Stata, SAS or Parquet table"
    )
    _add_folder(parser, "bnpclass-fit")
    _add_interval(parser, "the report, curve.csv and the saved fit", 0.9)
    parser.add_argument(
        "--sensitivity",
        action=argparse.BooleanOptionalAction,
        default=True,
        help="fit again under other priors for the report; --no-sensitivity is quicker",
    )
    _add_columns(parser.add_argument_group("columns").add_argument)
    _add_roles(parser.add_argument_group("adjusting one exposure, given with --x").add_argument)
    _add_design(parser.add_argument_group("follow-up, matched sets and surveys").add_argument)
    _add_prior(parser.add_argument_group("prior").add_argument)
    _add_line_prior(
        parser.add_argument_group("step, smooth-step and piecewise priors").add_argument
    )
    _add_cell_prior(parser.add_argument_group("voronoi and smooth-voronoi priors").add_argument)
    _add_sampling(parser.add_argument_group("sampling").add_argument)
    _add_reading(parser.add_argument_group("reading the table").add_argument)
    return parser


def _predict(commands: Any) -> argparse.ArgumentParser:
    parser = commands.add_parser(
        "predict",
        help="add a saved fit's probabilities to a table",
        usage="%(prog)s FIT FILE [--out CSV] [options]",
        description="Write a table as CSV with three more columns: the posterior mean of the\n"
        "probability (mean) and its credible interval (lower, upper).",
        epilog="example:\n  bnpclass predict titanic/fit.nc passengers.csv --out predictions.csv",
    )
    add = parser.add_argument
    add("fit", type=Path, metavar="FIT", help="a saved fit, or the folder that holds fit.nc")
    add("file", type=Path, metavar="FILE", help="a table with the fit's covariates as columns")
    add("--out", type=Path, metavar="CSV", help="the file to write (default: standard output)")
    _add_interval(parser, "the output", None)
    _add_horizon(add)
    _add_reading(parser.add_argument_group("reading the table").add_argument)
    return parser


def _validate(commands: Any) -> argparse.ArgumentParser:
    parser = commands.add_parser(
        "validate",
        help="judge a saved fit's predictions, on a new table or by leaving rows out",
        usage="%(prog)s FIT [FILE] [--risk P ...] [--out CSV] [options]",
        description="Write the AUC, Brier score, log loss and calibration as CSV, with intervals.\n"
        "With --risk, write sensitivity, specificity, predictive values and net benefit instead.",
        epilog="example:\n  bnpclass validate titanic/fit.nc passengers.csv --risk 0.2 --risk 0.5",
    )
    add = parser.add_argument
    add("fit", type=Path, metavar="FIT", help="a saved fit, or the folder that holds fit.nc")
    add("file", type=Path, nargs="?", metavar="FILE", help="new rows, with the fit's columns")
    text = "a risk from which one would act; may be repeated"
    add("--risk", type=_probability, action="append", metavar="P", help=text)
    add("--out", type=Path, metavar="CSV", help="the file to write (default: standard output)")
    _add_interval(parser, "the output", None)
    _add_horizon(add)
    add = parser.add_argument_group("columns, if they differ from the fit's").add_argument
    add("--y", metavar="COLUMN", help="the outcome or class, or the count of successes")
    add("--trials", metavar="COLUMN", help="the count of trials, or 1")
    add("--weights", metavar="COLUMN", help="how many identical rows each row stands for, or 1")
    add("--time", metavar="COLUMN", help="the end of follow-up")
    _add_survey(add)
    _add_reading(parser.add_argument_group("reading the table").add_argument)
    return parser


def _add_folder(parser: argparse.ArgumentParser, default: str) -> None:
    text = "the folder to write to (default: %(default)s)"
    parser.add_argument("--out", type=Path, default=Path(default), metavar="DIR", help=text)


def _add_interval(parser: argparse.ArgumentParser, where: str, default: float | None) -> None:
    text = f"probability of the credible interval in {where} (default: {default or 'as fitted'})"
    parser.add_argument("--ci-prob", type=_probability, default=default, metavar="P", help=text)


def _add_columns(add: Callable[..., Any]) -> None:
    add(
        "--x",
        action="append",
        required=True,
        metavar="COLUMN",
        help="a covariate: numbers, dates or text; repeat for several",
    )
    add(
        "--y",
        required=True,
        metavar="COLUMN",
        help="the outcome or class, or the count of successes",
    )
    add(
        "--likelihood",
        choices=["binomial", "categorical", "ordinal", "poisson", "normal", "survival"],
        help="the kind of outcome in --y (default: binomial or, with --time, survival)",
    )
    add("--order", nargs="+", metavar="LABEL", help="the levels of an ordinal --y, lowest first")
    add("--trials", metavar="COLUMN", help="the count of trials, where --y counts successes")
    add("--weights", metavar="COLUMN", help="how many identical rows each row stands for")
    add(
        "--positive",
        metavar="LABEL",
        help="the label of --y that counts as 1; not needed for 0/1, yes/no or true/false",
    )
    add(
        "--categorical",
        action="append",
        default=[],
        metavar="COLUMN",
        help="a covariate whose numbers or dates are only labels; may be repeated",
    )


def _add_roles(add: Callable[..., Any]) -> None:
    several = {"action": "append", "metavar": "COLUMN"}
    add("--adjust", **several, help="a confounder: numbers, dates or text; may be repeated")
    add("--by", metavar="COLUMN", help="a category, each of whose levels gets its own curve")
    add("--groups", **several, help="labels of clusters, such as villages; may be repeated")
    add("--offset", metavar="COLUMN", help="a known part of each row's log odds or log rate")


def _add_design(add: Callable[..., Any]) -> None:
    add("--time", metavar="COLUMN", help="the end of follow-up or, for counts, the person-time")
    add("--entry", metavar="COLUMN", help="the time of late entry, or one number for all rows")
    add("--censored", metavar="LABEL", help="the label of --y in censored rows (default: 0)")
    _add_horizon(add)
    add("--matched", metavar="COLUMN", help="labels of sets of cases and their controls")
    _add_survey(add)


def _add_survey(add: Callable[..., Any]) -> None:
    add("--survey-weights", metavar="COLUMN", help="sampling or inverse-probability weights, or 1")
    add("--strata", metavar="COLUMN", help="labels of a survey's strata")
    add("--psu", metavar="COLUMN", help="labels of its primary sampling units")


def _add_horizon(add: Callable[..., Any]) -> None:
    add("--horizon", type=_positive, metavar="T", help="the time by which a survival risk is meant")


def _add_prior(add: Callable[..., Any]) -> None:
    add("--prior", choices=PRIORS, help="default: piecewise, unless another flag needs another")
    add("--alpha", type=_positive, help="heights are Beta(alpha, beta) (default: 1)")
    add("--beta", type=_positive, help="see --alpha (default: 1)")
    add(
        "--base-rate",
        type=lambda text: text if text == "auto" else _probability(text),
        metavar="P",
        help="center the heights on this rate, or on the observed one with 'auto'",
    )
    add(
        "--domain",
        nargs=2,
        metavar=("LOW", "HIGH"),
        help="the range of one covariate, as numbers or YYYY-MM-DD (default: that of the data)",
    )


def _add_line_prior(add: Callable[..., Any]) -> None:
    add(
        "--scale",
        choices=["auto", "linear", "log", "rank"],
        help="the axis: x, its log or its ranks; auto, piecewise's default, suits it to the data",
    )
    add("--monotone", choices=["increasing", "decreasing"], help="smooth-step only")
    add("--mean-jumps", type=_positive, metavar="M", help="mean of a geometric prior on the jumps")
    add("--max-jumps", type=_at_least(1), metavar="N", help="the most jumps that a draw can hold")
    add(
        "--cutoff",
        dest="cutoffs",
        action="append",
        metavar="X",
        help="piecewise only: a known place of a jump, as a number or YYYY-MM-DD; may be repeated",
    )
    add(
        "--cutoff-side",
        choices=["above", "below"],
        help="the side that a value exactly at a cutoff is on (default: above)",
    )
    add("--max-pieces", type=_at_least(1), metavar="N", help="piecewise only: like --max-jumps")
    add(
        "--smooth",
        action=argparse.BooleanOptionalAction,
        help="piecewise only: --no-smooth leaves out the smooth term",
    )


def _add_cell_prior(add: Callable[..., Any]) -> None:
    switch = argparse.BooleanOptionalAction
    add("--centers", choices=["data", "uniform"], help="where the centers of cells may lie")
    add("--metric", metavar="NAME", help="a SciPy distance, or haversine")
    add("--standardize", action=switch, help="put the covariates on a common scale")
    add("--weighted", action=switch, help="let cells differ in reach")
    add("--relevance", action=switch, help="learn how much each covariate matters")
    add("--max-cells", type=_at_least(1), metavar="N", help="the most cells that a draw can hold")


def _add_sampling(add: Callable[..., Any]) -> None:
    add("--method", choices=["mcmc", "exact"], help="default: mcmc; exact is for step and dyadic")
    add("--seed", type=_at_least(0), metavar="N", help="the random seed, to repeat a fit")
    add("--draws", type=_at_least(1), metavar="N", help="draws to keep per chain")
    add("--tune", type=_at_least(0), metavar="N", help="draws to discard first per chain")
    add("--chains", type=_at_least(1), metavar="N", help="the number of chains")
    add("--cores", type=_at_least(1), metavar="N", help="the number of chains to run at once")


def _add_reading(add: Callable[..., Any]) -> None:
    add(
        "--missing",
        choices=["raise", "drop", "keep"],
        default="raise",
        help="stop at missing values (the default), drop their rows, or keep those with an outcome",
    )
    add(
        "--missing-value",
        action="append",
        default=[],
        metavar="TEXT",
        help="another code for a missing value, such as 999; may be repeated",
    )
    add(
        "--not-missing",
        action="append",
        default=[],
        metavar="TEXT",
        help="a label that only looks like a missing value, such as NA; may be repeated",
    )
    add("--delimiter", type=_delimiter, metavar="CHAR", help="one character, or 'tab'")
    add("--decimal", choices=[".", ","], metavar="MARK", help="the decimal mark: '.' or ','")
    add("--date-format", metavar="FORMAT", help="such as %%d/%%m/%%Y or %%m/%%d/%%Y")
    add("--header-row", type=_at_least(1), metavar="N", help="the row of column names, from 1")
    add("--skip-footer", type=_at_least(0), metavar="N", help="rows to leave out at the end")
    add("--summary-rows", choices=["drop", "keep"], help="for rows such as Subtotal or All")
    add("--sheet", metavar="NAME", help="the sheet of an xlsx file")
    add("--encoding", default="utf-8-sig", metavar="NAME", help="such as cp1252 (default: UTF-8)")


def _at_least(least: int) -> Callable[[str], int]:
    def integer(text: str) -> int:
        if int(text) < least:
            raise argparse.ArgumentTypeError(f"must be at least {least}, not {text}")
        return int(text)

    return integer


def _between(text: str, upper: float, expected: str) -> float:
    try:
        number = float(text)
    except ValueError:
        number = math.nan
    if not 0 < number < upper:
        raise argparse.ArgumentTypeError(f"must be {expected}, not {text!r}")
    return number


def _positive(text: str) -> float:
    return _between(text, math.inf, "a positive number")


def _probability(text: str) -> float:
    return _between(text, 1, "a number between 0 and 1")


def _delimiter(text: str) -> str:
    character = "\t" if text in ("tab", r"\t") else text
    if len(character) != 1:
        raise argparse.ArgumentTypeError(f"must be one character or 'tab', not {text!r}")
    return character
