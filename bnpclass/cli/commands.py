"""What each command does. PyMC loads only after the table has been read and checked."""

import sys
import warnings
from argparse import Namespace
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

import bnpclass as bnp
from bnpclass.cli.frames import read_frame, read_like_fit, remember
from bnpclass.cli.messages import flag_for, with_flags_in_warnings
from bnpclass.cli.priors import build_prior, has_line
from bnpclass.cli.writing import make_folder, with_curve, write_csv
from bnpclass.inputs.columns import counted, listing
from bnpclass.inputs.covariates import Covariates
from bnpclass.inputs.labels import find_labels
from bnpclass.inputs.new_rows import column_roles
from bnpclass.inputs.reading import read_observations
from bnpclass.inputs.roles import ROLES, Roles
from bnpclass.inputs.survey import DESIGN_COLUMNS, Survey, design_columns
from bnpclass.likelihoods.binomial import Binomial
from bnpclass.likelihoods.table import choose_likelihood

if TYPE_CHECKING:
    from bnpclass.fitting import Fit

_FIT, _CURVE, _REPORT = "fit.nc", "curve.csv", "report.html"
_KINDS = dict.fromkeys(["time", "entry", "survey_weights"], "number")
_KINDS |= dict.fromkeys(["matched", "strata", "psu"], "category")
_DEMO_SEED = 2008


def demo(options: Namespace) -> None:
    """Fit the bundled table."""
    make_folder(options.out)
    _note(
        options, "Fitting Thornton's (2008) experiment: HIV test results collected, by incentive."
    )
    result = bnp.fit(
        "incentive",
        "collected",
        trials="offered",
        data=bnp.datasets.thornton(),
        random_seed=_DEMO_SEED,
        progressbar=not options.quiet,
    )
    _write_results(result, options)


def fit(options: Namespace) -> None:
    """Fit the user's table."""
    for name in (_FIT, _CURVE, _REPORT):
        _check_not_input(options.out / name, options.file)
    data = {
        name: getattr(options, name)
        for name in ("x", "y", "trials", "weights", "positive", "missing")
    }
    data["data"], data["censored"] = read_frame(options, _column_kinds(options)), options.censored
    if options.order:
        data["data"][options.y] = _in_order(data["data"][options.y], options)
    roles, further = _given(options, ROLES[1:]), _further_columns(options)
    columns = further | design_columns(survey := _survey(options))
    likelihood = choose_likelihood(options.likelihood, columns, options.censored)
    if options.missing == "keep" or columns or likelihood not in (None, Binomial):
        options.prior = options.prior or "piecewise"
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # the fit itself warns of dropped rows
        checked = read_observations(
            **data,
            any_table=options.prior in (None, "piecewise") and not roles,
            roles=roles,
            likelihood=likelihood if options.prior else Binomial,
            columns=columns,
        )
    _note(options, f"Read {counted(len(data['data']), 'row')} from {options.file}. Fitting.")
    prior = build_prior(options, checked.covariates)
    make_folder(options.out)
    result = bnp.fit(
        **data,
        **roles,
        **further,
        **_given(options, ("likelihood", "horizon", "method", "draws", "tune", "chains", "cores")),
        survey=survey,
        prior=prior,
        ci_prob=options.ci_prob,
        random_seed=options.seed,
        progressbar=not options.quiet,
    )
    remember(result.idata, options, data["data"])
    _write_results(result, options, sensitivity=options.sensitivity)


def predict(options: Namespace) -> None:
    """Add a saved fit's predictions to a table."""
    result = _load(options)
    if result.observations.sets is not None:
        raise ValueError("Matched sets show no risks. The fit's curve.csv has its odds ratios.")
    kinds = _expect_covariates(options, result.observations.covariates)
    frame = read_like_fit(result.idata, options, kinds)
    complete = frame[list(kinds)].notna().all(axis="columns") | (options.missing == "keep")
    if not complete.any():
        raise ValueError("Every row has a missing covariate, so there is nothing to predict.")
    if not complete.all():
        warnings.warn(
            f"Dropped {(~complete).sum():,} of {len(frame):,} rows for missing values.",
            stacklevel=1,
        )
    frame = frame[complete]
    curve = result.curve(
        frame[list(kinds)], ci_prob=options.ci_prob, standardize=False, horizon=options.horizon
    )
    write_csv(with_curve(frame, curve), options.out)
    if options.out is not None:
        _note(options, f"Wrote {counted(len(frame), 'row')} to {options.out}.")


def validate(options: Namespace) -> None:
    """Judge a saved fit's predictions."""
    result, frame = _load(options), None
    given = _given(options, ("y", "trials", "weights", "time"))
    given |= {role: 1 for role in ("trials", "weights") if given.get(role) == "1"}
    if survey := _survey(options):
        given["survey"] = survey
    if options.file is not None:
        fitted = result.observations
        own = {
            r: n for r, n in column_roles(fitted).items() if not (survey and r in DESIGN_COLUMNS)
        }
        named = own | given | design_columns(survey)
        roles = {role: name for role, name in named.items() if isinstance(name, str)}
        kinds = {name: _KINDS.get(role, "count") for role, name in roles.items()}
        kinds[roles["y"]] = "count" if "trials" in roles else "outcome"
        kinds = _expect_covariates(options, fitted.covariates) | kinds
        frame = read_like_fit(result.idata, options, kinds)
        given["missing"] = "drop" if options.missing == "drop" else "raise"
    elif given:
        raise ValueError(f"{flag_for(next(iter(given)))} names a column of FILE. Give that file.")
    judge = partial(result.decide, options.risk) if options.risk else result.validate
    table = judge(frame, ci_prob=options.ci_prob, horizon=options.horizon, **given)
    write_csv(table.reset_index(), options.out)
    _note(options, f"Judged {table.attrs['basis']}.")


def _load(options: Namespace) -> "Fit":
    saved = options.fit / _FIT if options.fit.is_dir() else options.fit
    for source in filter(None, (saved, options.file)):
        source.stat()  # report a wrong path before the slow import
        _check_not_input(options.out, source)
    return bnp.load(saved)


def _expect_covariates(options: Namespace, covariates: Covariates) -> dict[str, Any]:
    """Return the kind of each of a fit's columns, and set the flags to read them as it did."""
    if covariates.is_pairwise:
        raise ValueError("This fit is on a distance matrix. Predict from it in Python.")
    known = [label for column in covariates.columns for label in column.categories]
    options.not_missing = [*options.not_missing, *known]
    if covariates.keeps_missing and options.missing == "raise":
        options.missing = "keep"
    # A column that also labels clusters is read for its first role.
    return {column.name: column.kind for column in reversed(covariates.columns)}


def _column_kinds(options: Namespace) -> dict[str, str | None]:
    counts = [name for name in (options.trials, options.weights) if name is not None]
    measured = [*options.x, *(options.adjust or [])]
    groups = [name for name in options.groups or [] if name not in measured]
    labels = [name for name in (options.by, *groups) if name is not None]
    offsets = [] if options.offset is None else [options.offset]
    names = [*measured, *labels, *offsets, options.y, *counts]
    for name in names:
        if names.count(name) > 1:
            raise ValueError(f"{name!r} is given more than once among the columns.")
    for name in options.categorical:
        if name not in measured + labels:
            raise ValueError(
                f"--categorical names {name!r}, which is not given with --x or --adjust."
            )
    kinds = {name: "category" if name in options.categorical else None for name in measured}
    kinds |= dict.fromkeys(labels, "category") | dict.fromkeys(offsets, "number")
    outcome = {"poisson": "count", "normal": "number"}.get(options.likelihood, "outcome")
    further = _further_columns(options) | design_columns(_survey(options))
    design = {name: _KINDS[role] for role, name in further.items() if isinstance(name, str)}
    kinds |= {options.y: "count" if options.trials else outcome} | dict.fromkeys(counts, "count")
    return kinds | {name: kind for name, kind in design.items() if name not in kinds}


def _further_columns(options: Namespace) -> dict[str, Any]:
    given = _given(options, ("time", "entry", "matched"))
    with suppress(KeyError, ValueError):
        given["entry"] = float(given["entry"])
    return given


def _survey(options: Namespace) -> Survey | None:
    if not _given(options, DESIGN_COLUMNS):
        return None
    weights = 1 if options.survey_weights in (None, "1") else options.survey_weights
    return Survey(weights, options.strata, options.psu)


def _in_order(outcome: pd.Series, options: Namespace) -> pd.Categorical:
    if options.likelihood != "ordinal":
        raise ValueError("--order needs --likelihood ordinal.")
    codes, labels = pd.factorize(outcome)
    places = find_labels(labels, options.order)
    if (places < 0).any() or len(set(options.order)) < len(options.order):
        raise ValueError(f"--order must list each level of {options.y!r} once: {listing(labels)}.")
    return pd.Categorical.from_codes(np.append(places, -1)[codes], options.order, ordered=True)


def _write_results(result: "Fit", options: Namespace, sensitivity: bool = True) -> None:
    folder, covariates = options.out, result.observations.covariates
    result.save(folder / _FIT)
    written = [_FIT]
    try:
        if has_line(covariates) or isinstance(covariates, Roles):
            write_csv(_curve_table(result), folder / _CURVE)
            written.append(_CURVE)
        _note(options, "Writing the report.")
        result.report(folder / _REPORT, sensitivity=sensitivity)
        written.append(_REPORT)
    finally:
        for name in (_CURVE, _REPORT):
            if name not in written and (folder / name).is_file():
                warnings.warn(f"{folder / name} is from an earlier fit.", stacklevel=1)
    if not options.quiet:
        print(with_flags_in_warnings(repr(result), result.warnings), flush=True)
    _note(options, f"Wrote {', '.join(str(folder / name) for name in written)}.")


def _curve_table(result: "Fit") -> pd.DataFrame:
    """Return the curve or, for matched sets, the odds ratios."""
    compute: Any = result.curve if result.observations.sets is None else result.effect
    covariates, curve = result.observations.covariates, compute()
    grid = pd.Index(curve["x"].to_numpy())
    if covariates.columns[0].kind == "date":
        # Write no finer times than the data have: whole days for daily data.
        dates = pd.DatetimeIndex(covariates.decode(result.observations.x[:, 0]))
        unit = next(unit for unit in ("D", "s", "us", "ns") if dates.equals(dates.round(unit)))
        grid = pd.DatetimeIndex(grid).round(unit).unique()
        curve = compute(grid)
    if not (isinstance(covariates, Roles) and covariates.levels):
        return with_curve(pd.DataFrame({covariates.names[0]: grid}), curve)
    rows = pd.MultiIndex.from_product([covariates.levels, grid], names=covariates.names[1::-1])
    return with_curve(
        rows.to_frame(index=False), curve.stack(row=curve["lower"].dims[:2]).transpose("row", ...)
    )


def _check_not_input(output: Path | None, source: Path) -> None:
    if output is not None and output.exists() and output.samefile(source):
        raise ValueError(f"Writing {output} would replace the input. Choose another --out.")


def _given(options: Namespace, names: tuple[str, ...]) -> dict[str, Any]:
    """Return the flags that were set, so that the defaults stand only in the library."""
    return {name: value for name in names if (value := getattr(options, name)) is not None}


def _note(options: Namespace, text: str) -> None:
    if not options.quiet:
        print(text, file=sys.stderr)
