import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pyro_survlda.plots.rows import choose_rows
from pyro_survlda.plots.style import line_styles
from pyro_survlda.plots.text import label, ratio


@settings(derandomize=True, deadline=None, max_examples=60)
@given(
    sizes=st.lists(st.integers(1, 12), min_size=1, max_size=40),
    n_topics=st.integers(2, 12),
    most=st.integers(1, 90),
)
def test_rows_fit_and_keep_each_column_together_in_order(sizes, n_topics, most):
    columns = np.repeat(np.arange(len(sizes)), sizes)
    vocabulary = pd.DataFrame({"column": columns, "frequency": 1 / len(columns)})
    ratios = np.random.default_rng(most).normal(size=(n_topics, len(columns)))
    words, blocks = choose_rows(ratios, vocabulary, np.zeros(len(columns), bool), most)
    assert 0 < len(set(words)) == len(words) == len(blocks) <= most
    grouped = words[np.array(sizes)[columns[words]] > 1]
    assert (np.diff(grouped) > 0).all()
    if most >= n_topics:
        assert set(ratios.argmax(1)) <= set(words)


def test_terms_of_a_text_are_gathered_by_topic():
    ratios = np.full((3, 300), -1.0)
    for topic in range(3):
        ratios[topic, topic::3] = np.linspace(0.1, 2, 100)
    vocabulary = pd.DataFrame({"column": ["note"] * 300, "frequency": 1 / 300})
    words, _ = choose_rows(ratios, vocabulary, np.ones(300, bool), 6)
    assert words.tolist() == [297, 294, 298, 295, 299, 296]


def test_up_to_32_series_all_look_different():
    for n in range(1, 33):
        assert len({tuple(look.values()) for look in line_styles(n)}) == n
    assert len(line_styles(50)) == 50


@settings(derandomize=True, deadline=None)
@given(st.text(st.characters(), max_size=80))
def test_any_name_becomes_one_short_line(name):
    shown = label(name, 30)
    assert len(shown) <= 30 and min(shown.encode(), default=32) >= 32


def test_a_long_word_keeps_both_of_its_bounds():
    shown = label(f"133 ≤ {'sodium ' * 30}< 136", 30)
    assert shown.startswith("133 ≤ sod") and shown.endswith("< 136")


@pytest.mark.parametrize(
    ("values", "shown"),
    [
        ((1.256, 1.17, 1.347), "1.26 (1.17 to 1.35)"),
        ((1.0004, 1.0001, 1.0007), "1.0004 (1.0001 to 1.0007)"),
        ((2.0, 0.0, np.inf), "not estimable"),
        ((np.nan, np.nan, np.nan), "not estimable"),
    ],
)
def test_hazard_ratios_show_the_digits_that_differ(values, shown):
    assert ratio(*values) == shown


def test_terms_are_gathered_by_topic_when_all_words_fit():
    vocabulary = pd.DataFrame({"column": ["age", "age", "flag", *["note"] * 4], "frequency": 1 / 7})
    ratios = np.array([[-1, 1, -1, -1, 1, -1, 2], [1, -1, 1, 1, -1, 2, -1]])
    words, blocks = choose_rows(ratios, vocabulary, np.arange(7) > 2, None)
    assert words.tolist() == [0, 1, 2, 6, 4, 5, 3]
    assert np.flatnonzero(np.diff(blocks)).tolist() == [1, 2, 4]
