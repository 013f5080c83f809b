"""The measurements of a wide table, which are learned all at once."""

import numpy as np
import pandas as pd
import pytest

from pyro_survlda.data.words.table import Table
from pyro_survlda.data.words.wide import examine_wide
from pyro_survlda.errors import SurvLDAWarning

N_ROWS = 120


def expression(n_columns: int, seed: int = 0) -> pd.DataFrame:
    scales = 10.0 ** np.linspace(-6, 6, n_columns)
    return pd.DataFrame(np.random.default_rng(seed).lognormal(size=(N_ROWS, n_columns)) * scales)


def learned(frame: pd.DataFrame) -> Table:
    findings = examine_wide(frame, list(frame), ())
    return Table([finding.column for finding in findings.values() if finding.column])


@pytest.mark.parametrize(("n_columns", "n_ramps"), [(160, 3), (240, 2), (600, 1)])
def test_ramps_are_fewer_in_wider_tables_and_words_are_thirds(n_columns, n_ramps):
    frame = expression(n_columns)
    table = learned(frame)
    values = table.read(frame)
    features = table.features(values, slice(None))
    assert features.shape[1] == n_ramps * n_columns
    means = [mean for column in table.columns for mean in column.means]
    np.testing.assert_allclose(features.mean(0), means, atol=1e-5)
    np.testing.assert_allclose(table.counts(values).sum(0), np.full((1, 3 * n_columns), 40), atol=6)


def test_a_hundred_measurements_or_many_flags_make_no_wide_table():
    flags = pd.DataFrame(np.random.default_rng(0).integers(2, size=(N_ROWS, 500))).add_prefix("f")
    frame = expression(100).join(flags)
    assert not examine_wide(frame, list(frame), ())


def test_gaps_zeros_and_columns_of_other_kinds():
    frame = expression(200)
    frame.loc[:29, 0], frame.loc[:79, 1] = np.nan, 0
    frame = frame.assign(
        patient_id=np.arange(N_ROWS), empty=np.nan, constant=3.0, grade=np.arange(N_ROWS) % 4
    )
    frame["infinite"] = frame[5].where(frame.index > 0, np.inf)
    findings = examine_wide(frame, list(frame), ())
    assert set(frame) - set(findings) == {"empty", "constant", "grade", "infinite"}
    assert findings["patient_id"].column is None
    gappy, zeros = findings[0].column, findings[1].column
    assert gappy.n_missing == 30
    np.testing.assert_allclose(np.bincount(gappy.word_codes(findings[0].values) + 1), 30, atol=4)
    assert np.bincount(zeros.word_codes(findings[1].values)).tolist() == pytest.approx(
        [80, 40], abs=3
    )
    assert len(zeros.means) == len(zeros.knots) - 1


def test_new_skewed_values_pass_in_silence_and_other_units_do_not(recwarn):
    table, new = learned(expression(600)), expression(600, seed=1)
    table.read(new)
    assert not recwarn
    new[7] *= 100
    with pytest.warns(SurvLDAWarning, match="Column 7 .* units"):
        table.read(new)
