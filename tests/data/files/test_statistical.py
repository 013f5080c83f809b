import gzip

import numpy as np
import pandas as pd
import pyreadstat
import pytest

from pyro_survlda import read_table
from pyro_survlda.data.files import limits

pytestmark = pytest.mark.filterwarnings("error::UserWarning", "error::RuntimeWarning")

WRITERS = {
    "xpt": pyreadstat.write_xport,
    "dta": pyreadstat.write_dta,
    "sav": pyreadstat.write_sav,
    "zsav": lambda *args, **options: pyreadstat.write_sav(*args, compress=True, **options),
    "por": pyreadstat.write_por,
}


@pytest.fixture
def saved(tmp_path):
    def write(suffix, columns, **options):
        WRITERS[suffix](pd.DataFrame(columns), str(tmp_path / f"t.{suffix}"), **options)
        return tmp_path / f"t.{suffix}"

    return write


@pytest.mark.parametrize("suffix", WRITERS)
def test_every_row_comes_back_plain_or_packed(saved, suffix):
    for n in range(1, 12):
        times, towns = np.arange(n) * 1.5, ["Bonn", *[""] * (n - 1)]
        path = saved(suffix, {"TIME": times, "TOWN": towns})
        packed = path.with_name(path.name + ".gz")
        packed.write_bytes(gzip.compress(path.read_bytes()))
        for frame in map(read_table, (path, packed)):
            assert frame["TIME"].tolist() == times.tolist()
            assert frame["TOWN"].dropna().tolist() == ["Bonn"]


@pytest.mark.parametrize("suffix", ["xpt", "dta", "sav"])
def test_accents(saved, suffix):
    assert read_table(saved(suffix, {"town": ["Nîmes", "Łódź"]}))["town"][1] == "Łódź"


@pytest.mark.parametrize(
    ("town", "stored", "named"), [("Köln", "cp1252", 0), ("Омск", "cp1251", 1)]
)
def test_a_transport_file_in_an_older_encoding(saved, town, stored, named):
    path = saved("xpt", {"time": [1.0], "town": ["QQQQ"]})
    path.write_bytes(path.read_bytes().replace(b"QQQQ", town.encode(stored)))
    assert read_table(path, encoding=stored if named else None)["town"][0] == town


@pytest.mark.parametrize(
    ("suffix", "display", "number", "expected"),
    [
        ("xpt", "DATE9.", 21917, "2020-01-03"),
        ("xpt", "WORDDATE18.", 21917, "2020-01-03"),
        ("xpt", "MONYY7.", -365, "1959-01-01"),
        ("xpt", "YYMMDD10.", 2936547, "9999-12-29"),
        ("xpt", "DATETIME20.", 21917 * 86400 + 3600, "2020-01-03 01:00"),
        ("dta", "%tdDD/NN/CCYY", 21917, "2020-01-03"),
        ("dta", "%tc", 21917 * 86_400_000 + 60_000, "2020-01-03 00:01"),
        ("dta", "%tm", 722, "2020-03-01"),
        ("dta", "%tq", 241, "2020-04-01"),
        ("dta", "%tw", 3122, "2020-01-15"),
        ("sav", "EDATE10", 13_797_388_800, "2020-01-03"),
    ],
)
def test_dates(saved, suffix, display, number, expected):
    path = saved(suffix, {"seen": [number, np.nan]}, variable_format={"seen": display})
    seen = read_table(path)["seen"].to_numpy()
    assert seen[0] == np.datetime64(expected) and np.isnat(seen[1])


def test_a_duration_past_a_day_stays_a_number(saved):
    path = saved("xpt", {"stay": [200_000.0]}, variable_format={"stay": "TIME8."})
    assert read_table(path)["stay"][0] == 200_000


@pytest.mark.parametrize("suffix", ["dta", "sav"])
@pytest.mark.parametrize(
    ("codes", "labels", "expected"),
    [
        ([1, 2, 3], {1: "a", 2: "other", 3: "other"}, ["a", "other", "other"]),
        ([1, 2, 3, 4], {1: "a", 2: "b", 3: "c"}, ["a", "b", "c", "4"]),
        ([1, 2, 9], {1: "a", 2: "b", 9: "Unknown"}, ["a", "b", "Unknown"]),
        ([0, 3, 7, 10], {0: "None", 10: "Worst"}, [0, 3, 7, 10]),
        ([90], {90: "90 or more"}, [90]),
        ([55, 999, -8], {999: "Unknown", -8: "Refused"}, [55, "gap", "gap"]),
    ],
)
def test_value_labels(saved, suffix, codes, labels, expected):
    column = read_table(saved(suffix, {"x": codes}, variable_value_labels={"x": labels}))["x"]
    assert ["gap" if pd.isna(cell) else cell for cell in column] == expected


def test_tagged_and_declared_missing_values_are_gaps(saved):
    labels = {"x": {1: "low", 2: "high", "a": "refused"}}
    tagged = {"x": [1, 2, "a"], "y": [5, "b", 7]}
    options = {"missing_user_values": {"x": ["a"], "y": ["b"]}, "variable_value_labels": labels}
    frame = read_table(saved("dta", tagged, **options))
    assert frame["x"].dropna().tolist() == ["low", "high"]
    np.testing.assert_array_equal(frame["y"], [5, np.nan, 7])
    ranges = {"x": [{"lo": 97, "hi": 99}], "s": ["?"]}
    frame = read_table(saved("sav", {"x": [50, 98], "s": ["f", "?"]}, missing_ranges=ranges))
    assert frame.isna().to_numpy().tolist() == [[False, False], [True, True]]


def test_a_cut_or_double_transport_file_is_refused(saved):
    path = saved("xpt", {"time": np.arange(100.0), "age": 61.5, "crp": 0.1})
    whole = path.read_bytes()
    faults = {whole[:-24]: "cut short", whole[:-80]: "cut short", whole + whole[240:]: "several"}
    for content, cause in faults.items():
        path.write_bytes(content)
        with pytest.raises(ValueError, match=cause):
            read_table(path)


@pytest.mark.parametrize("suffix", WRITERS)
def test_limits(saved, monkeypatch, suffix):
    path = saved(suffix, {"A": np.arange(50.0), "B": 1.0})
    monkeypatch.setitem(limits.LIMITS, "cells", 99)
    with pytest.raises(ValueError, match="limit of 99 cells"):
        read_table(path)
