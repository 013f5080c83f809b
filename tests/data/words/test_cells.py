"""A cell means the same in a file and in a frame."""

import numpy as np
import pandas as pd
import pytest

from pyro_survlda import read_table

pytestmark = pytest.mark.filterwarnings("error")

AMOUNTS = [f"{1000 + 37 * i}" for i in range(40)]
FRACTIONS = [f"{amount}.5" for amount in AMOUNTS]
GAPS = [".", "-", "—", "?", "'--", "'-", "NA", "#DIV/0!", r"\N", ".a", "Blank(s)", "[Unknown]"]
# The cells as typed, and what they mean.
CASES = {
    "units": ([f"{amount} kg" for amount in AMOUNTS], AMOUNTS),
    "currency": ([f"${amount}" for amount in AMOUNTS], AMOUNTS),
    "decimal commas": ([f"{a[0]}.{a[1:]},5" for a in AMOUNTS], FRACTIONS),
    "thousands": ([f"{a[0]},{a[1:]}.5" for a in AMOUNTS], FRACTIONS),
    "minus signs": ([f"−{amount}" for amount in AMOUNTS], [f"-{amount}" for amount in AMOUNTS]),
    "gaps in numbers": (AMOUNTS + GAPS, AMOUNTS + [None] * len(GAPS)),
    "gaps in a flag": (["0", "1"] * 9 + GAPS, ["0", "1"] * 9 + [None] * len(GAPS)),
    "marks in answers": (["yes", "no", "no", ".", "--"], ["yes", "no", "no", None, None]),
    "gaps in labels": (["a", "b", "'--", "NA", "#REF!"], ["a", "b", None, None, None]),
    "NA beside NO": (["NO", "YES", "NO", "NA"], ["NO", "YES", "NO", None]),
}


def as_frame_and_file(cells, folder):
    rng = np.random.default_rng(0)
    drawn = rng.choice(np.array(cells, dtype=object), 400)
    frame = pd.DataFrame({"x": [*cells, *drawn][:400], "y": rng.integers(3, size=400)})
    frame.to_csv(folder / "t.tsv", sep="\t", index=False)
    return frame, read_table(folder / "t.tsv")


@pytest.mark.parametrize("case", CASES)
def test_a_file_and_a_frame_read_alike(encode, arrays, tmp_path, case):
    typed, meant = CASES[case]
    plain = as_frame_and_file(meant, tmp_path)[0]
    expected = encode(plain)
    for table in as_frame_and_file(typed, tmp_path):
        encoder = encode(table)
        pd.testing.assert_frame_equal(encoder.vocabulary, expected.vocabulary)
        np.testing.assert_array_equal(arrays(encoder, table), arrays(expected, plain))


@pytest.mark.parametrize("others", [["DE", "ZA"], ["APAC", "Other"]])
def test_na_is_a_level_among_codes_in_any_batch(encode, words_of, tmp_path, others):
    for table in as_frame_and_file(["NA", *others], tmp_path):
        assert "x = NA" in words_of(encode(table), table[:1])[0]


def test_na_stays_a_gap_in_a_batch_that_looks_like_codes(encode, words_of, tmp_path):
    frame, _ = as_frame_and_file(["NA", "CR", "partial"], tmp_path)
    assert "x missing" in words_of(encode(frame, words="bag"), frame[:2])[0]


@pytest.mark.parametrize("spelling", ["%d %B %Y", "%a, %b %d, %Y", "%d%b%Y:00:00:00", "%Y-%m"])
def test_every_spelling_of_dates_is_left_out(encode, tmp_path, spelling):
    days = pd.date_range("2020-01-01", periods=12, freq="40D").strftime(spelling)
    for table in as_frame_and_file(days, tmp_path):
        assert "date" in encode(table).columns.loc["x", "reason"]


def test_shrunken_units_are_noticed_but_a_low_subgroup_is_not(encode, rng):
    pressure = np.where(rng.random(2000) < 0.02, 0, rng.normal(85, 20, 2000).round())
    X = pd.DataFrame({"pressure": pressure})
    encoder = encode(X[:1000])
    assert len(encoder.read(X[1000:].nsmallest(80, "pressure"))) == 80
    with pytest.warns(UserWarning, match="'pressure'.*units"):
        encoder.read(X[1000:] / 7.5)
