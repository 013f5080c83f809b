import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from pyro_survlda.data.outcome_columns import OutcomeSpec

pytestmark = pytest.mark.filterwarnings("error")
WHO = np.repeat(np.arange(120), 3)


def people(rng, n=120):
    labs = pd.DataFrame(rng.normal(size=(n, 6))).add_prefix("lab")
    return labs.assign(time=np.ceil(rng.exponential(400, n)) + 30, event=rng.random(n) < 0.6)


def visits(rng, drift=0.1):
    rows = people(rng).iloc[WHO].reset_index(drop=True)
    rows.iloc[:, :6] += rng.normal(0, drift, (len(rows), 6))
    return rows


def intervals(rng, drift):
    rows, step = visits(rng, drift), np.tile([0, 1, 2], 120)
    start, stop = (np.round(rows["time"] * share / 3) for share in (step, step + 1))
    return rows.assign(start=start, time=stop, event=rows["event"] & (step == 2))


@pytest.fixture
def grouped(learn):
    def check(X, spec=None, y=None, **options):
        with pytest.warns(UserWarning, match="360 rows belong to 120 subjects.*cluster_col"):
            encoder, _, outcomes = learn(X, spec, y, **options)
        assert np.array_equal(pd.factorize(outcomes.cluster)[0], WHO)
        return encoder

    return check


@pytest.mark.parametrize("drift", [0.1, 5])
@pytest.mark.parametrize("form", [lambda who: who + 7000, lambda who: [f"K-{i}" for i in who]])
def test_any_column_that_repeats_subjects_groups_them(rng, grouped, form, drift):
    X = visits(rng, drift).assign(akte=form(rng.permutation(120)[WHO]))
    assert grouped(X).columns.loc["akte", "use"] == "left out"
    grouped(X, exclude="akte")
    grouped(X.set_index("akte"))
    grouped(X.set_index([np.tile([1, 2, 3], 120), "akte"]))


def test_visits_may_differ_in_their_outcomes(rng, grouped):
    X = visits(rng, 5).assign(who=[f"K{i}" for i in WHO])
    grouped(X.assign(time=X["time"] - np.tile([0, 10, 20], 120)))
    grouped(intervals(rng, 5).assign(who=WHO), OutcomeSpec(entry_col="start"))
    spells = visits(rng).assign(time=rng.exponential(size=360), event=rng.random(360) < 0.5)
    grouped(spells.assign(who=WHO))
    grouped(people(rng, 360).assign(patient_id=WHO))


def test_an_exact_measurement_stands_in_for_the_identifier_and_stays_in_use(rng, grouped):
    encoder = grouped(visits(rng, 5).assign(age=rng.normal(60, 10, 120)[WHO]))
    assert encoder.columns.loc["age", "use"] == "numeric"


def test_without_an_identifier_copies_are_grouped_and_near_copies_refused(rng, grouped, learn):
    y = visits(rng)[["time", "event"]]
    counts = rng.poisson(0.3, (120, 60))[WHO]
    grouped(sparse.csr_matrix(counts), y=y)
    with pytest.raises(ValueError, match="near copies.*cluster_col"):
        learn(sparse.csr_matrix(counts + (rng.random(counts.shape) < 0.02)), y=y)
    with pytest.raises(ValueError, match="near copies.*cluster_col"):
        learn(visits(rng).sample(frac=1, random_state=0))
    with pytest.raises(ValueError, match="near copies.*cluster_col"):
        learn(visits(rng).eval("time = time - index % 3 * 10"))
    with pytest.raises(ValueError, match="near copies.*cluster_col"):
        learn(intervals(rng, 0.1), OutcomeSpec(entry_col="start"))


def test_a_named_cluster_is_taken_as_it_is(rng, learn):
    X = visits(rng).assign(family=WHO // 2, chart=[f"K-{i}" for i in WHO])
    encoder, _, outcomes = learn(X, OutcomeSpec(cluster_col="family"))
    assert np.array_equal(pd.factorize(outcomes.cluster)[0], WHO // 2)
    assert encoder.columns.loc["chart", "use"] == "left out"
    with pytest.raises(ValueError, match="'family' is missing in 1 of 360"):
        learn(X.assign(family=X["family"].shift()), OutcomeSpec(cluster_col="family"))


@pytest.mark.parametrize("n", [60, 300, 2000])
def test_centres_categories_and_coincidences_are_no_subjects(rng, learn, n):
    centre, month = rng.integers(n // 12, size=n), rng.integers(40, size=n)
    age, effect = rng.integers(30, 90, n), rng.normal(0, 0.5, n)[centre]
    due = np.ceil(rng.exponential(60 * np.exp(effect - (age - 60) / 15)))
    X = pd.DataFrame({"time": np.minimum(due, 50 - month), "event": due <= 50 - month})
    X = X.assign(sex=rng.integers(2, size=n), grade=rng.integers(1, 4, n))
    wider = X.assign(age=age, born=2020 - age, decade=age // 10, month=month, site=centre)
    wider = wider.assign(beds=rng.integers(50, 900, n)[centre]).set_axis(np.arange(n) % (n // 2))
    for table in (X, wider):
        assert learn(table)[2].cluster is None
