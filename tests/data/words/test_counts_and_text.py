import pickle

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.feature_extraction.text import (
    CountVectorizer,
    HashingVectorizer,
    TfidfTransformer,
    TfidfVectorizer,
)

pytestmark = pytest.mark.filterwarnings("error")


@pytest.fixture
def counts(rng):
    counts = rng.poisson(0.5, (40, 12))
    counts[[3, -1]] = counts[:, 5] = 0
    counts[0, 0] = 1_000_000
    return counts


@pytest.fixture
def notes(rng):
    terms = ["the", "no", "fever", "cough", "Tumour", "margin", "clear", "with", "nodes", "2019"]
    return [" ".join(rng.choice(terms, rng.integers(8, 200))) for _ in range(400)]


@pytest.mark.parametrize(
    "form",
    [
        np.asarray,
        pd.DataFrame,
        sparse.csr_matrix,
        sparse.coo_array,
        lambda c: pd.DataFrame.sparse.from_spmatrix(sparse.csc_matrix(c)),
        lambda c: pd.DataFrame.sparse.from_spmatrix(sparse.csc_matrix(c * 1.0)),
        lambda c: pd.DataFrame(c).convert_dtypes(),
    ],
)
def test_counts_are_kept_and_weighted_as_tf_idf(counts, encode, through_json, form):
    encoder = through_json(encode(form(counts), words="counts"))
    assert encoder.vocabulary["word"].tolist() == list(range(12))
    documents = encoder.read(form(counts))
    np.testing.assert_array_equal(documents.counts().toarray(), counts)
    expected = TfidfTransformer().fit_transform(np.log1p(counts)).toarray()
    for rows in (slice(None), slice(2, 9), slice(3, 4)):
        dense, weighted = documents.features(rows)
        assert (dense.shape[1], weighted.dtype) == (0, np.float32)
        np.testing.assert_allclose(weighted.toarray(), expected[rows], atol=1e-6)


def test_sparse_is_always_counts_and_is_neither_copied_nor_changed(counts, encode):
    X = sparse.csr_matrix(counts, dtype=np.float32)
    assert np.shares_memory(encode(X).read(X).counts().data, X.data)
    untidy = sparse.csr_matrix((np.float32([1, 2, 0, 4]), [1, 1, 0, 0], [0, 3, 4]))
    assert encode(untidy).read(untidy).counts().data.tolist() == [3, 4]
    assert untidy.data.tolist() == [1, 2, 0, 4]


def test_count_columns_are_matched_by_name(counts, encode, arrays, rng):
    X = pd.DataFrame(counts).add_prefix("w").assign(time=rng.random(40), event=1, id="a")
    with pytest.raises(ValueError, match="'id' has 'a'. Name it in exclude"):
        encode(X, words="counts")
    encoder = encode(X, words="counts", exclude="id")
    assert list(encoder.feature_names) == encoder.vocabulary["word"].tolist() == list(X)[:12]
    np.testing.assert_array_equal(arrays(encoder, X.iloc[:, 11::-1]), arrays(encoder, X))


@pytest.mark.parametrize("bad", [-1, np.nan, np.inf])
@pytest.mark.parametrize(
    "form", [np.asarray, sparse.csr_matrix, lambda c: pd.DataFrame(c).astype("Sparse[float]")]
)
def test_impossible_counts_are_refused(counts, encode, bad, form):
    encoder, broken = encode(counts, words="counts"), counts.astype(float)
    broken[1, 7] = bad
    with pytest.raises(ValueError, match="column 7 has"):
        encode(form(broken), words="counts")
    with pytest.raises(ValueError, match="column 7 has"):
        encoder.read(form(broken))


def test_prose_is_text_and_keeps_negations(notes, encode):
    X = pd.DataFrame({"note": [None, "Zanzibar " + notes[1], *notes[2:]]})
    encoder = encode(X)
    terms = ["clear", "cough", "fever", "margin", "no", "nodes", "tumour"]
    assert encoder.vocabulary["word"].tolist() == terms
    assert list(encoder.feature_names) == [f"note: {term}" for term in terms]
    fevers = encoder.read(X).counts().toarray()[:, 2]
    assert fevers.tolist() == [0] + [note.count("fever") for note in notes[1:]]


def test_a_long_note_does_not_drown_the_table(patients, notes, encode, arrays):
    X = patients.assign(note=notes, letter=notes[::-1])
    encoder = encode(X, text="note")
    assert encoder.vocabulary["word"].is_unique
    documents, own = encoder.read(X), (encoder.vocabulary["column"] == "note").to_numpy()
    raw = arrays(encode(X[["note"]]), X)[:, : own.sum()]
    expected = raw * np.minimum(1, 20 / raw.sum(1, keepdims=True))
    np.testing.assert_allclose(documents.counts().toarray()[:, own], expected, rtol=1e-5)
    np.testing.assert_allclose((documents.features()[1].toarray() ** 2).sum(1), 2, rtol=1e-5)


@pytest.mark.parametrize(
    "vectorizer",
    [None, CountVectorizer(ngram_range=(1, 2), stop_words=["the"]), TfidfVectorizer(min_df=2)],
)
def test_text_round_trips(patients, notes, encode, arrays, through_json, vectorizer):
    X = patients.assign(note=notes)
    encoder = encode(X, text="note", vectorizer=vectorizer)
    assert not hasattr(vectorizer, "vocabulary_")
    for copy in (through_json(through_json(encoder)), pickle.loads(pickle.dumps(encoder))):
        np.testing.assert_array_equal(arrays(copy, X), arrays(encoder, X))


def test_vectorizers_that_cannot_serve_are_refused(notes, encode):
    X = pd.DataFrame({"note": notes})
    encoder = encode(X, vectorizer=CountVectorizer(preprocessor=str.upper))
    assert "FEVER" in encoder.vocabulary["word"].tolist()
    with pytest.raises(ValueError, match="cannot be saved.*'preprocessor'"):
        encoder.state()
    with pytest.raises(ValueError, match="must name its terms"):
        encode(X, vectorizer=HashingVectorizer())
    with pytest.raises(ValueError, match="input='content'"):
        encode(X, vectorizer=CountVectorizer(input="filename"))
    with pytest.raises(ValueError, match="'note' gives no terms"):
        encode(X.assign(note="the"), text="note")
