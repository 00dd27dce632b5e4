"""Series whose times skip steps, or have none, in an index and in a file."""

import json

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from click.testing import CliRunner
from numpy.testing import assert_allclose, assert_array_equal

import lrmodel as lr
from lrmodel.cli.denoise import denoise
from lrmodel.files.options import ReadOptions, TimeOptions
from lrmodel.files.read import read_matrix
from lrmodel.files.series import select_series

N = 60
K = np.arange(N)
WAVE = np.sin(0.5 * K)
KEPT = np.delete(K, [7, 20, 21, 22, 41])


def dates(freq, start="2020-01-01", **options):
    return pd.DatetimeIndex(pd.date_range(start, periods=N, freq=freq, **options), freq=None)


INDEXES = {
    **{freq: dates(freq) for freq in ["D", "B", "W", "28D", "MS", "ME", "QS", "QE", "YS", "YE", "h", "250ms"]},
    "days across daylight saving": dates("D", "2020-03-01", tz="Europe/Paris"),
    "hours across daylight saving": dates("h", "2020-10-24", tz="Europe/Paris"),
    "mid-month": dates("MS") + pd.Timedelta(days=14),
    "periods": pd.period_range("2020-01", periods=N, freq="M"),
    "durations": pd.to_timedelta(5 * K, "s"),
    "positions": pd.Index(K),
    "years": pd.Index(1950 + K, name="year"),
    "quarters of a second": pd.Index(K / 4),
}


@pytest.mark.parametrize("index", INDEXES.values(), ids=INDEXES)
def test_skipped_steps_of_an_index_are_gaps(index):
    whole = pd.Series(WAVE, index)
    for given in whole, whole.iloc[KEPT]:
        smoothed = lr.identify(given, lag=2).solve().details.smoothed
        assert smoothed.index.equals(index)
        assert_allclose(smoothed, WAVE, atol=1e-6)


def test_other_containers_weights_and_records_skip_too():
    whole = pd.Series(WAVE + 0.01 * np.cos(K**2), dates("D"))
    weights, gappy = 1.0 + K % 3, whole.where(np.isin(K, KEPT))
    expected = lr.identify(gappy, lag=2, weights=weights).solve().value
    in_arrow = gappy.set_axis(gappy.index.astype("timestamp[us][pyarrow]")).dropna()
    for given in gappy.dropna(), xr.DataArray(gappy.dropna()), [gappy.dropna()], in_arrow:
        assert lr.identify(given, lag=2, weights=weights[KEPT]).solve().value == pytest.approx(expected)


def test_a_system_with_skipped_steps(rng):
    u = rng.standard_normal(N)
    y = pd.Series(np.convolve(u, 0.5**K)[:N], dates("D")).iloc[KEPT]
    details = lr.identify(y, u[KEPT], lag=1).solve().details
    assert details.poles == pytest.approx([0.5], abs=1e-5)
    with pytest.raises(ValueError, match="index of outputs skips 5"):
        details.fit(u[KEPT], y)


@pytest.mark.parametrize(
    ("index", "message"),
    [
        (dates("D")[::-1], "goes back from 2020-02-29 to 2020-02-28"),
        (dates("D").delete(9).insert(3, pd.Timestamp("2020-01-04")), "2020-01-04 more than once"),
        (dates("D")[K // 2], "2020-01-01 more than once"),
        (pd.MultiIndex.from_product([dates("D")[:30], ["A", "B"]]), "2020-01-01 more than once"),
        ((dates("D") + pd.to_timedelta(1 * (K > 9), "D")).strftime("%d%b%Y"), "pandas.to_datetime"),
        (pd.Index((K + (K > 9)) % 12 + 1, name="month"), "skips a month"),
        (pd.Index(500 - K - (K > 9)), "descends, and skips 1"),
        (pd.Index(np.cumsum(1.5 + np.sin(K**2))), "not evenly spaced"),
        (dates("D").delete(-1).append(pd.DatetimeIndex(["2202-02-28"])), "as from 2020-02-28 to 2202-02-28"),
    ],
)
def test_times_without_a_step_are_refused(index, message):
    with pytest.raises(ValueError, match=f"{message}.*to_numpy"):
        lr.identify(pd.Series(WAVE, index), lag=2)


def test_labels_that_only_name_rows_are_not_times(rng):
    for index in rng.permutation(N), np.cumsum(rng.integers(3, 30, N)), [f"s{k}" for k in K]:
        assert lr.identify(pd.Series(WAVE, index), lag=2).solve().value < 1e-12


def test_only_a_structure_that_shifts_needs_even_times():
    given = pd.Series(WAVE, dates("D")).iloc[KEPT]
    with pytest.raises(ValueError, match=r"skips 5 time step.*after 2020-01-07"):
        lr.structured(given, lambda p: lr.hankel(p, 3), 2)
    assert lr.structured(given, lambda p: p.reshape(5, 11), 2).solve().solution.index.equals(given.index)


def test_total_least_squares_refuses_rows_in_another_order():
    A, b = pd.DataFrame({"x": K + WAVE}), pd.Series(2.0 * (K + WAVE))
    assert lr.total_least_squares(A, b).solve().details.coefficients["x"] == pytest.approx(2)
    with pytest.raises(ValueError, match="B must have the same row labels as A"):
        lr.total_least_squares(A, b[::-1])
    with pytest.raises(ValueError, match="weights must have the same row labels"):
        lr.total_least_squares(A, b, weights=A[::-1] ** 2)


DAYS, MONTHS = dates("D"), dates("MS")
COLUMNS = {
    **{form: {"when": DAYS.strftime(form)} for form in ["%Y-%m-%d", "%d/%m/%Y", "%m/%d/%y", "%d.%m.%Y", "%b %d, %Y"]},
    **{f"monthly {form}": {"when": MONTHS.strftime(form)} for form in ["%d/%m/%Y", "%m/%d/%Y", "%Y-%m", "%b-%y"]},
    **{f"coded {form}": {"date": MONTHS.strftime(form)} for form in ["%Y%m", "%Y.%m", "%Y%m%d", "%YM%m"]},
    "coded days": {"date": dates("D", "2020-12-01").strftime("%Y%j")},
    "coded weeks": {"week": dates("W", "2020-06-01").strftime("%G%V")},
    "business days": {"date": dates("B")},
    "last business days": {"date": dates("BME")},
    "quarters": {"period": pd.period_range("2020Q1", periods=N, freq="Q")},
    "zones": {"date": dates("D", "2020-03-01", tz="Europe/Paris")},
    "clock": {"time": dates("min").strftime("%H:%M")},
    "date and clock": {"date": dates("h").date, "time": dates("h").time},
    "year and month": {"year": MONTHS.year, "month": MONTHS.month},
    "decimal years": {"year": (2020 + K / 12).round(2)},
    "thirds": {"t": (K / 3).round(1)},
    "milliseconds at 60 Hz": {"time (ms)": (K * 1000 / 60).round()},
    "jitter": {"timestamp": 1.7e9 + K + 0.05 * np.sin(K**2)},
    "index": {"": K},
    "a zone's name": {"date": dates("h").strftime("%Y-%m-%d %H:%M:%S UTC")},
    "ISO weeks": {"week": dates("W", "2020-06-01").strftime("%G-W%V")},
    "compact": {"stamp": dates("h").strftime("%Y%m%dT%H%M%S")},
    "numbered": {"label": [f"Week {k + 1}" for k in K]},
    "month and day": {"Month": dates("D", "2021-02-01").month, "Day": dates("D", "2021-02-01").day},
    "day of the year": {"year": dates("D", "2020-12-01").year, "doy": dates("D", "2020-12-01").day_of_year},
    "a constant date": {"exported": "2024-05-01", "t": K},
    "SAS": {"date": DAYS.strftime("%d%b%Y")},
    "in words": {"when": DAYS.strftime("%A, %B %d, %Y")},
    "cycle of months": {"month": MONTHS.month},
    "names of months": {"when": MONTHS.strftime("%b")},
    "weekdays": {"day": DAYS.strftime("%a")},
    "hours of several days": {"time": dates("h").strftime("%H:%M")},
    "the year beside the date": {"year": MONTHS.year, "date": MONTHS},
}


def steps(path, columns, rows=K, **timing):
    pd.DataFrame({**columns, "y": WAVE}).iloc[rows].to_csv(path / "data.csv", index=False)
    options = ReadOptions(layout="table", series=("y",))
    return select_series(read_matrix(path / "data.csv", options), options, TimeOptions(**timing)).steps


@pytest.mark.parametrize("columns", COLUMNS.values(), ids=COLUMNS)
def test_a_column_of_times_gives_each_row_its_step(tmp_path, columns):
    for rows in K, KEPT:
        assert_array_equal(steps(tmp_path, columns, rows), rows)


@pytest.mark.parametrize(
    "columns",
    [
        {"t": (K / 8).round(1)},
        {"other": K**2},
        {"date": dates("SMS")},
    ],
)
def test_rounded_times_and_other_numbers_leave_the_rows_as_they_are(tmp_path, columns):
    assert_array_equal(steps(tmp_path, columns), K)


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ({"t": K**1.5}, "column 't' is not evenly spaced"),
        ({"year": MONTHS.year}, "2020.* more than once"),
        ({"t": K % 30}, "more than once"),
        ({"when": DAYS.strftime("%Y年%m月%d日")}, "line 2, column 'when'.*--time-format"),
        ({"Tag": K // 2}, "'Tag' could hold times that repeat"),
        ({"site": "A", "Jahr": 1950 + K + (K > 9)}, "'Jahr' could hold times that skip"),
        ({"depth": K + (K > 9)}, "'depth' could hold times that skip 1 step"),
        ({"date": DAYS[K % 30]}, "2020-01-01 more than once"),
        ({"date": DAYS[np.where(K == 9, 8, K)]}, "2020-01-09 more than once"),
        ({"date": np.where(K == 9, "soon", DAYS.astype(str))}, "line 11, column 'date': 'soon' is not a time"),
    ],
)
def test_a_fault_in_the_times_is_named(tmp_path, columns, message):
    with pytest.raises(ValueError, match=f"{message}.*--time none"):
        steps(tmp_path, columns)
    assert_array_equal(steps(tmp_path, columns, time="none"), K)


def test_a_format_can_be_stated(tmp_path):
    form = "%Y年%m月%d日"
    assert_array_equal(steps(tmp_path, {"when": DAYS.strftime(form)}, KEPT, time_format=form), KEPT)


def test_day_or_month_first_asks_if_the_steps_differ(tmp_path):
    column = {"date": np.resize(["05/01/2020", "06/01/2020", "08/01/2020", "09/01/2020"], N)}
    assert_array_equal(steps(tmp_path, column, K[:4]), [0, 1, 3, 4])
    column = {"date": np.resize(["01/02/2020", "02/01/2020"], N)}
    with pytest.raises(ValueError, match=r"day or the month first.*--time-format"):
        steps(tmp_path, column, K[:2])
    assert_array_equal(steps(tmp_path, column, K[:2], time_format="%d/%m/%Y"), [1, 0])


@pytest.mark.parametrize(("start", "change"), [("2024-03-30", "put forward"), ("2024-10-26", "put back")])
def test_a_change_of_clock_asks_for_the_zone(tmp_path, start, change):
    local = dates("h", start, tz="Europe/Berlin").tz_localize(None)
    with pytest.raises(ValueError, match=f"{change}.*--timezone"):
        steps(tmp_path, {"date": local})
    assert_array_equal(steps(tmp_path, {"date": local}, KEPT, timezone="Europe/Berlin"), KEPT)
    with pytest.raises(ValueError, match=f"{change}.*tz_localize"):
        lr.identify(pd.Series(WAVE, local), lag=2)


def test_two_sites_in_one_column_are_not_one_series(tmp_path):
    source, target = tmp_path / "in.csv", tmp_path / "out.csv"
    both = np.column_stack([np.where(K == 9, np.nan, WAVE), K % 7]).ravel()
    pd.DataFrame({"date": DAYS.repeat(2), "site": ["A", "B"] * N, "y": both}).to_csv(source, index=False)
    arguments = [str(source), "--rank", "2", "-o", str(target)]
    assert "2020-01-01 more than once. If it holds several series" in CliRunner().invoke(denoise, arguments).output
    assert CliRunner().invoke(denoise, [*arguments, "--where", "site", "A"]).exit_code == 0
    assert_allclose(pd.read_csv(target)["y"], np.column_stack([WAVE, K % 7]).ravel(), atol=1e-6)


def test_any_column_can_be_named_as_the_time(tmp_path):
    assert_array_equal(steps(tmp_path, {"depth": 5 * K}, KEPT, time="depth"), KEPT)


@pytest.mark.parametrize("rows", [KEPT, KEPT[::-1]])
def test_denoise_fits_across_skipped_dates(tmp_path, rows):
    source, target, y = tmp_path / "in.csv", tmp_path / "out.csv", WAVE * np.exp(-0.02 * K)
    source.write_text(pd.DataFrame({"date": DAYS, "y": y}).iloc[rows].to_csv(index=False) + "Source: us,\n")
    arguments = [str(source), "--rank", "2", "-o", str(target)]
    assert "'date' skips 5 time step(s)" in CliRunner().invoke(denoise, arguments).output
    assert_allclose(pd.read_csv(target)["y"], [*y[rows], np.nan], atol=1e-6)
    report = json.loads(CliRunner().invoke(denoise, [*arguments, "--json"]).output)
    assert report["details"]["dampings"] == pytest.approx([0.02]) and report["skipped"] == 5


def test_denoise_fills_blank_lines(tmp_path):
    (tmp_path / "in.csv").write_text("y\n1\n2\n\n8\n16\n")
    CliRunner().invoke(denoise, [str(tmp_path / "in.csv"), "--rank", "1", "-o", str(tmp_path / "out.csv")])
    assert_allclose(pd.read_csv(tmp_path / "out.csv")["y"], [1, 2, 4, 8, 16])


@pytest.mark.parametrize(
    "index",
    [
        pd.date_range("2021-01-01", periods=120).strftime("%Y%m%d").astype(int),
        pd.date_range("2021-01-01", periods=72, freq="h").strftime("%Y%m%d%H%M").astype(int),
        pd.Index([year + quarter / 10 for year in range(2005, 2020) for quarter in range(1, 5)]),
        pd.Index([100 * hour + minute for hour in range(9, 12) for minute in range(60)], name="time"),
        pd.Index(np.linspace(4000, 400, 60)),
        pd.Index(list(range(1, 13)) * 5, name="month"),
        dates("D").strftime("%d.%m.%Y"),
        pd.MultiIndex.from_product([range(2019, 2024), range(1, 13)], names=["year", "month"]),
        pd.MultiIndex.from_arrays([dates("MS").year, dates("MS")], names=["year", "date"]),
        pd.Index(np.cumsum(1 + 0.03 * np.random.default_rng(0).normal(size=500))),
        pd.DatetimeIndex(np.arange("1700", "2020", dtype="M8[Y]").astype("M8[ns]")),
    ],
    ids=[
        "days",
        "hours",
        "quarters",
        "minutes",
        "descending",
        "cycle",
        "text",
        "two levels",
        "year and date",
        "drift",
        "centuries",
    ],
)
def test_regular_indexes_get_no_false_gaps(index):
    result = lr.identify(pd.Series(np.cos(0.3 * np.arange(len(index))), index), lag=2).solve()
    assert len(result.solution) == len(index) and result.value < 1e-15


def test_regular_skips_and_shuffled_inputs_are_refused():
    hours = pd.DatetimeIndex(list(pd.date_range("2021-01-04", periods=60, freq="bh")))
    with pytest.raises(ValueError, match="regular intervals"):
        lr.identify(pd.Series(np.cos(np.arange(60)), hours), lag=2)
    y = pd.Series(np.cos(np.arange(60)))
    with pytest.raises(ValueError, match="same row labels"):
        lr.identify(y, y.sample(frac=1, random_state=0), lag=1)
