import json
import pickle
import re

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse

from pyro_survlda.data.words.bins import Bins

pytestmark = pytest.mark.filterwarnings("error")


def words(encoder, column):
    return encoder.vocabulary["word"][encoder.vocabulary["column"] == column].tolist()


def features(encoder, X, column):
    return encoder.read(X).features()[0][:, encoder.feature_names == column]


def is_true(word, x):
    """Check a numeric word by what it says."""
    if word == "x recorded":
        return True
    low, before, after, high = re.fullmatch(r"(?:(\S+) (.) )?x(?: (.) (\S+))?", word).groups()
    holds = {"<": np.less, "≤": np.less_equal, "=": np.equal, "≥": np.greater_equal}
    holds[">"] = np.greater
    x = np.float32(x)
    return holds[after](x, np.float32(high)) and (not low or holds[before](np.float32(low), x))


def test_words_are_readable_and_in_natural_order(patients, encode, words_of):
    encoder = encode(patients, bins={"sodium": [135, 145]})
    assert words(encoder, "sodium") == ["sodium < 135", "135 ≤ sodium < 145", "sodium ≥ 145"]
    assert words(encoder, "stage") == ["stage = stage 1", "stage = stage 2", "stage = stage 10"]
    assert words(encoder, "TP53") == ["TP53 = 0", "TP53 = 1"]
    assert encoder.columns["use"].tolist() == [*["numeric"] * 2, *["categorical"] * 2, "flag"]
    assert encoder.columns["n_words"].tolist() == [5, 3, 2, 3, 2]
    [row] = words_of(encoder, patients[:1].assign(sodium=135, sex="male"))
    assert {"135 ≤ sodium < 145", "sex = male"} <= set(row)
    shares = encoder.read(patients).counts().toarray()[:, :5].mean(0)
    np.testing.assert_allclose(shares, 0.2, atol=0.035)
    assert all(re.fullmatch(r"[\d ≤≥<]*age[\d ≤≥<]*", word) for word in words(encoder, "age"))


def test_groups_tie_features_to_words(patients, encode):
    encoder = encode(patients)
    source = dict(zip(encoder.feature_groups, encoder.feature_names, strict=True))
    assert sorted(source) == list(range(5))
    assert [source[g] for g in encoder.word_groups] == encoder.vocabulary["column"].tolist()
    assert encoder.n_dense == 5 + 5 + 2 + 3 + 1


def test_ramps_interpolate_between_the_quantiles(patients, encode):
    knots = np.quantile(patients["age"], [0.01, 0.104, 0.352, 0.648, 0.896, 0.99])
    expected = [np.interp(patients["age"], knots[i : i + 2], [0, 1]) for i in range(5)]
    found = features(encode(patients), patients, "age")
    np.testing.assert_allclose(found, np.transpose(expected), atol=0.005)


def test_tied_and_few_valued_numbers(rng, encode):
    dose = np.where(rng.random(1000) < 0.9, 0, rng.lognormal(size=1000))
    X = pd.DataFrame({"dose": dose, "grade": rng.integers(1, 4, 1000)})
    encoder = encode(X)
    assert words(encoder, "grade") == ["grade = 1", "grade = 2", "grade = 3"]
    np.testing.assert_array_equal(features(encoder, X, "grade").sum(1), X["grade"] - 1)
    assert words(encoder, "dose")[0] == "dose = 0"
    assert words(encoder, "dose")[1].startswith("0 < dose < ")
    assert len(np.unique(features(encoder, X, "dose").sum(1))) > 0.9 * np.sum(dose > 0)


def test_flags_stay_sparse_in_a_bag(rng, encode, words_of):
    rare, common = rng.random(200) < 0.1, rng.random(200) < 0.9
    X = pd.DataFrame({"a": rare, "b": np.where(common, "Yes ", "NO")})
    encoder = encode(X, words="bag")
    assert encoder.vocabulary["word"].tolist() == ["a = true", "b = no", "b = yes"]
    np.testing.assert_array_equal(encoder.read(X).features()[0], np.c_[rare, common])
    with pytest.warns(UserWarning, match="(?s)'b' has 1 rows.*'maybe'.*'a' has 1 rows"):
        assert words_of(encoder, pd.DataFrame({"a": [2], "b": ["maybe"]})) == [[]]


@pytest.mark.parametrize(
    "convert",
    [
        lambda X: X.astype(object),
        lambda X: X.astype("string"),
        lambda X: X.astype("category"),
        lambda X: X.convert_dtypes(),
        lambda X: X.convert_dtypes(dtype_backend="pyarrow"),
        lambda X: X.astype({"age": "float32", "TP53": "Sparse[int]"}),
    ],
)
def test_every_dtype_gives_the_same_fit(patients, encode, arrays, convert):
    patients.loc[::8, ["age", "sex"]] = np.nan
    patients["smoker"] = patients["sodium"] > 140
    plain, other = encode(patients), encode(convert(patients))
    pd.testing.assert_frame_equal(plain.vocabulary, other.vocabulary)
    np.testing.assert_array_equal(arrays(plain, patients), arrays(other, convert(patients)))
    np.testing.assert_array_equal(arrays(plain, patients), arrays(plain, convert(patients)))


def test_missing_takes_the_mean_and_is_a_word_in_a_bag(patients, encode):
    patients.loc[::4, ["age", "stage"]] = np.nan
    patients.loc["p1", "sodium"] = np.nan
    assert not encode(patients).vocabulary["word"].str.endswith("missing").any()
    encoder = encode(patients, words="bag")
    assert "sodium missing" not in words(encoder, "sodium")
    for column in ("age", "stage"):
        assert words(encoder, column)[-1] == f"{column} missing"
        block, gaps = features(encoder, patients, column), patients[column].isna().to_numpy()
        np.testing.assert_allclose(block[0, :-1], block[~gaps, :-1].mean(0), atol=1e-5)
        np.testing.assert_array_equal(block[:, -1], gaps)


def test_useless_columns_are_left_out_and_named(patients, encode, rng):
    n, days = len(patients), pd.date_range("2001-01-01", periods=len(patients))
    useless = {
        "same": (1.5, "constant"),
        "site": ("A", "constant"),
        "blank": (np.nan, "empty"),
        "counter": (rng.permutation(2 * n)[:n], "identifier"),
        "PatientID": (rng.integers(10**9, size=n), "identifier"),
        "label": ([f"TCGA-{i:04d}" for i in range(n)], "identifier"),
        "name": ([f"Aa{i} Bb Cc" for i in range(n)], "identifier"),
        "admitted": (days, "date"),
        "day": (days.date, "date"),
        "seen": (days.strftime("%d/%m/%Y"), "date"),
        "stamp": (days.strftime("%d-%b-%Y 10:30"), "date"),
        "packed": (days.strftime("%Y%m%d").astype(int), "date"),
    }
    kept = {"income": rng.integers(10**4, 10**7, n), "platelets": rng.integers(20, 600, n)}
    X = patients.assign(**{name: values for name, (values, _) in useless.items()}, **kept)
    columns = encode(X).columns
    assert set(columns.index[columns["use"] == "left out"]) == set(useless)
    for name, (_, reason) in useless.items():
        assert reason in columns.loc[name, "reason"]
    with pytest.raises(ValueError, match="No column is left.*'same': constant"):
        encode(X[["same", "blank"]])


def test_a_box_that_is_ticked_or_empty_is_kept(patients, encode):
    encoder = encode(patients.assign(stroke=np.where(patients["TP53"], 1, np.nan)))
    assert words(encoder, "stroke") == ["stroke = 1", "stroke missing"]


def test_stray_cells_leave_a_column_numeric(patients, encode, words_of):
    patients["age"] = ["<40", "n/a", "[Not Available]", "unknown", *patients["age"][4:]]
    encoder = encode(patients, bins={"age": [40]})
    assert words_of(encoder, patients)[0][0] == "age < 40"
    assert encode(patients).columns.loc["age", "use"] == "numeric"
    patients.loc["p5", "age"] = "see notes"
    with pytest.warns(UserWarning, match="'age' is numeric.*'see notes'"):
        encode(patients).read(patients)


@pytest.mark.parametrize("forms", [("{} kg", "{} lb"), ("{},500", "1{},250")])
def test_unclear_numbers_are_refused_naming_the_cells(patients, encode, forms):
    dressed = patients.assign(age=[forms[int(age) % 2].format(int(age)) for age in patients["age"]])
    with pytest.raises(ValueError, match="'age' should be numeric.*categorical"):
        encode(dressed)
    with pytest.raises(ValueError, match="'age' is numeric, but 400 cells"):
        encode(patients).read(dressed)


def test_ranges_and_numbered_labels_are_levels(rng, encode):
    X = pd.DataFrame({"age": rng.choice(["<65", ">=65"], 200), "site": rng.integers(30, size=200)})
    encoder = encode(X, categorical="site")
    assert words(encoder, "age") == ["age = <65", "age = >=65"]
    assert encoder.columns.loc["site", "use"] == "categorical"
    bands = pd.DataFrame({"z": pd.cut(rng.normal(size=200), [-9, -1, 0, 9])})
    assert words(encode(bands), "z") == ["z = (-9, -1]", "z = (-1, 0]", "z = (0, 9]"]


def test_infinite_values_are_refused(patients, encode):
    for bad in (patients.assign(age=[np.inf, *patients["age"][1:]]), patients.assign(age=-np.inf)):
        with pytest.raises(ValueError, match="'age' has infinite"):
            encode(bad)
        with pytest.raises(ValueError, match="'age' has infinite"):
            encode(patients).read(bad)


def test_any_batch_reads_the_same(patients, encode, arrays):
    patients.loc[::7, "age"] = np.nan
    before, encoder = patients.copy(), encode(patients)
    full, men = arrays(encoder, patients), (patients["sex"] == "male").to_numpy()
    np.testing.assert_array_equal(arrays(encoder, patients.iloc[:, ::-1].assign(z=1)), full)
    np.testing.assert_array_equal(arrays(encoder, patients[:1]), full[:1])
    np.testing.assert_array_equal(arrays(encoder, patients[:0]), full[:0])
    np.testing.assert_array_equal(arrays(encoder, patients[men]), full[men])
    np.testing.assert_array_equal(arrays(encoder, patients.to_numpy()), full)
    documents = encoder.read(patients)
    np.testing.assert_array_equal(documents.features(slice(5, 50))[0], full[5:50, -17:])
    assert documents.index.equals(patients.index)
    pd.testing.assert_frame_equal(patients, before)


def test_an_absent_column_is_refused(patients, encode):
    with pytest.raises(ValueError, match="no column 'sodium'. Did you mean 'Sodium'"):
        encode(patients).read(patients.rename(columns={"sodium": "Sodium"}))
    with pytest.raises(ValueError, match="X has 4 columns"):
        encode(patients).read(patients.to_numpy()[:, :4])


@pytest.mark.parametrize(
    ("rows", "change", "message"),
    [
        (50, lambda age: age * 365, "'age' has 50 of 50 values outside.*units"),
        (1, lambda age: age * 12, "'age' has 1 of 1 values outside"),
        (50, lambda age: age / 10, "'age' has 50 of 50 values outside"),
        (50, lambda age: age.mask(np.arange(50) < 3), "'age' is missing in 3 of 50 rows"),
    ],
)
def test_shifted_data_warns_once(patients, encode, rows, change, message):
    new = patients[:rows].assign(age=change(patients["age"][:rows]))
    with pytest.warns(UserWarning, match=message) as caught:
        dense, _ = encode(patients).read(new).features()
    assert len(caught) == 1
    assert np.isfinite(dense).all()


def test_new_rows_like_the_old_do_not_warn(rng, encode):
    X = pd.DataFrame({"a": rng.lognormal(0, 0.6, 2000), "b": rng.poisson(2, 2000)})
    assert len(encode(X[:1000]).read(X[1000:])) == 1000


def test_an_unseen_level_gets_no_word(patients, encode, words_of):
    patients.loc[::5, "sex"] = None
    encoder, new = encode(patients), patients[:2].assign(sex=["other", " MALE"])
    with pytest.warns(UserWarning, match="'sex' has 1 rows.*'other'"):
        found, block = words_of(encoder, new), features(encoder, new, "sex")
    assert [[w for w in row if "sex" in w] for row in found] == [[], ["sex = male"]]
    shares = patients["sex"].value_counts(normalize=True)
    np.testing.assert_allclose(block[0], [shares["female"], shares["male"], 0], atol=1e-6)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"words": "bags"}, "'bag' or 'counts'"),
        ({"exclude": "agee"}, "exclude.*Did you mean 'age'"),
        ({"features": "age", "exclude": "age"}, "both features and exclude"),
        ({"bins": {"age": [50]}, "categorical": "age"}, "both bins and categorical"),
        ({"bins": {"age": [60, 50]}}, "rising"),
        ({"bins": {"age": 4}}, "list of rising"),
        ({"bins": 4}, "bins must be like"),
        ({"bins": {"sex": [1]}}, "'sex' should be numeric"),
        ({"bins": {"age": [50]}, "words": "counts"}, "bins does not apply to counts"),
    ],
)
def test_senseless_options_are_refused(patients, encode, options, message):
    with pytest.raises(ValueError, match=message):
        encode(patients, **options)


@pytest.mark.parametrize(
    "labels",
    [[10, 20, 30, 40, 50], [1, "1", 2.5, "b", "c"], pd.MultiIndex.from_product([["a"], range(5)])],
)
def test_any_labels_survive_saving(patients, encode, arrays, through_json, labels):
    patients.columns = labels
    patients.iloc[:, 1] = patients.iloc[:, 0]
    encoder = encode(patients)
    assert encoder.vocabulary["word"].is_unique
    for copy in (through_json(encoder), pickle.loads(pickle.dumps(encoder))):
        np.testing.assert_array_equal(arrays(copy, patients), arrays(encoder, patients))
        pd.testing.assert_frame_equal(copy.columns, encoder.columns)
        pd.testing.assert_frame_equal(copy.vocabulary, encoder.vocabulary)


def test_repeated_labels_are_refused(patients, encode):
    with pytest.raises(ValueError, match="More than one column is named 'age'"):
        encode(patients[["age", "age", "sex"]])


def test_the_state_holds_no_single_subject(patients, encode):
    patients["mrn"] = [f"secret-{i}" for i in range(len(patients))]
    patients["visits"] = np.arange(len(patients)) % 4
    patients.loc["p0", ["stage", "age", "visits"]] = "secret stage", 117.25, 987
    saved = json.dumps(encode(patients).state(), default=np.ndarray.tolist)
    assert not re.search(r"secret|\b117\.25|\b987\b", saved)


NUMBERS = st.floats(-1e6, 1e6) | st.sampled_from([0, 1, 2, 0.1, np.nan])


@settings(derandomize=True, deadline=None, max_examples=200, database=None)
@given(st.lists(st.tuples(NUMBERS, st.integers(1, 40)), min_size=1, max_size=30))
def test_any_numbers_give_true_words_and_bounded_features(encode, words_of, runs):
    x = np.repeat([value for value, _ in runs], [size for _, size in runs]).astype(float)
    X = pd.DataFrame({"x": np.append(x, [np.nan] * 3), "y": np.sqrt(np.arange(len(x) + 3))})
    encoder = encode(X, features=["x", "y"])
    dense, _ = encoder.read(X).features()
    assert ((dense >= 0) & (dense <= 1)).all()
    if encoder.columns.loc["x", "use"] == "numeric":
        for value, row in zip(X["x"], words_of(encoder, X), strict=True):
            own = [word for word in row if "x" in word and word != "x missing"]
            assert len(own) == (0 if np.isnan(value) else 1)
            assert all(is_true(word, value) for word in own)


def test_a_single_value_word_is_never_given_to_another_value():
    bins = Bins.learn(np.repeat(np.float32([1, 2, 3]), 20))
    assert bins.codes(np.float32([0, 1, 2, 2.5, 3, 4])).tolist() == [-1, 0, 1, -1, 2, -1]


def test_a_table_past_the_limit_is_refused(encode):
    X = pd.DataFrame.sparse.from_spmatrix(sparse.eye(200_000, 1001, dtype=int))
    with pytest.raises(ValueError, match="past the limit.*sparse counts"):
        encode(X)


def test_spellings_of_a_label_are_one_level(patients, encode, words_of):
    encoder = encode(patients[["sex"]])
    typed = pd.DataFrame({"sex": ["MALE", "male.", "ｍａｌｅ", " Male"]})
    assert words_of(encoder, typed) == [["sex = male"]] * 4
    mixed = encode(pd.concat([patients[["sex"]], *[typed] * 10]))
    assert mixed.vocabulary["word"].tolist() == ["sex = female", "sex = male"]
