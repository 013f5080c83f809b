import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from pyro_survlda.data.covariates import Covariates
from pyro_survlda.data.strata import Strata

pytestmark = pytest.mark.filterwarnings("error")


def test_terms_are_centred_numbers_and_dummies(patients, through_json):
    patients["sex"] = ["male"] * 100 + ["female"] * 300
    patients["site"] = np.tile([3, 1, 3, 2], 100)
    covariates = through_json(Covariates(["age", "sex", "site"], categorical="site").fit(patients))
    assert covariates.terms == ["age", "sex = male", "site = 1", "site = 2"]
    np.testing.assert_allclose(covariates.scale, [patients["age"].std(), 1, 1, 1])
    site = patients["site"]
    raw = np.c_[patients["age"], patients["sex"] == "male", site == 1, site == 2]
    design = covariates.transform(patients)
    assert design.dtype == np.float32
    np.testing.assert_allclose(design * covariates.scale, raw - raw.mean(0), atol=1e-5)
    np.testing.assert_array_equal(covariates.transform(patients[:1]), design[:1])


def test_columns_missing_together_share_a_term(patients):
    patients.loc[::10, ["age", "sodium"]] = np.nan
    covariates = Covariates(["age", "sodium"]).fit(patients)
    assert covariates.terms == ["age", "age missing", "sodium"]
    np.testing.assert_allclose(covariates.transform(patients)[0], [0, 0.9, 0], atol=1e-6)


def test_unseen_and_newly_missing_values_warn_and_take_the_mean(patients):
    for column, value, message in [("sex", "other", "unseen.*'other'"), ("age", None, "missing")]:
        with pytest.warns(UserWarning, match=f"'{column}'.*{message}"):
            design = Covariates(column).fit(patients).transform(pd.DataFrame({column: [value]}))
        assert design.tolist() == [[0]]


@pytest.mark.parametrize(
    ("values", "message"),
    [
        (lambda X: 1, "'z' is constant"),
        (lambda X: "a", "'z' is constant"),
        (lambda X: X["age"] * 12 + 1, "'z' is collinear with 'age'"),
        (lambda X: X["sex"] == "male", "'z' is collinear with 'sex = "),
        (lambda X: X.index, "'z' has 400 levels"),
        (lambda X: pd.date_range("2020", periods=400), "'z' holds dates"),
    ],
)
def test_useless_terms_are_refused(patients, values, message):
    with pytest.raises(ValueError, match=message):
        Covariates(["age", "sex", "z"]).fit(patients.assign(z=values))


def test_no_columns():
    X = sparse.eye(3, format="csr")
    assert Covariates(None).fit(X).transform(X).shape == (3, 0)
    assert Strata(None).fit(X).transform(X).tolist() == [0, 0, 0]


def test_strata_equal_a_group_by(patients, through_json):
    strata = through_json(Strata(["sex", "TP53"]).fit(patients))
    assert strata.levels[:2] == ["sex = female, TP53 = 0", "sex = female, TP53 = 1"]
    expected = patients.groupby(["sex", "TP53"]).ngroup()
    np.testing.assert_array_equal(strata.transform(patients), expected)
    new = pd.DataFrame({"sex": ["Male ", "other", None, "male"], "TP53": [1.0, 1, 1, 2]})
    assert strata.transform(new).tolist() == [3, -1, -1, -1]


def test_bad_strata_are_refused(patients):
    with pytest.raises(ValueError, match="'sex' is missing in 1 rows, first 'p0'"):
        Strata("sex").fit(patients.assign(sex=[None, *patients["sex"][1:]]))
    with pytest.raises(ValueError, match="too few to compare"):
        Strata(["age", "sodium"]).fit(patients)
