"""The table of thresholds for a piecewise fit."""

import pandas as pd

from bnpclass.inference.posterior import percent
from bnpclass.inputs.covariates import Covariates
from bnpclass.report.blocks import Block, Table, Text
from bnpclass.results.statements.thresholds import CUTOFF
from bnpclass.results.statements.wording import chance

_NOTE = (
    "A ramp is a smooth rise or fall, and is placed by its middle. Each probability is that of the "
    "shape in a window that holds the stated interval, and the change is across that window."
)


def piece_table(table: pd.DataFrame, covariates: Covariates, ci_prob: float) -> list[Block]:
    """Show a row per jump, ramp, kink and cutoff."""
    if table.empty:
        return [Text("No narrow window probably holds a jump, a kink or the middle of a ramp.")]
    rows = []
    for row in table.to_dict("records"):
        lower, upper = covariates.format(covariates.encode([row["lower"], row["upper"]])[:, 0])
        is_cutoff = row["lower"] == row["upper"]  # any other place lies between two values
        rows.append(
            [
                f"at the cutoff {lower}" if is_cutoff else f"between {lower} and {upper}",
                row["kind"],
                chance(row["probability"] * row["probability_abrupt"]),
                chance(row["probability_kink"] * (1 if is_cutoff else row["probability"])),
                f"{row['change']:+.2g} ({row['change_lower']:+.2g} to {row['change_upper']:+.2g})",
            ]
        )
    change = f"change ({percent(ci_prob)} interval)"
    columns = [covariates.names[0], "most like a", "P(jump)", "P(kink)", change]
    cautions = [f"Note: {note}." for note in table["note"].unique() if note not in ("", CUTOFF)]
    return [Table(pd.DataFrame(rows, columns=columns)), Text(" ".join([_NOTE, *cautions]), "note")]
