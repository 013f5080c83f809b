import json

import numpy as np
import pandas as pd
import pytest
from sklearn.feature_extraction.text import CountVectorizer

from pyro_survlda import EventWords

pytestmark = pytest.mark.filterwarnings("error")
GIVEN = [f"Zor{letter}in" for letter in "abcdefghijkl"]
FAMILY = [f"Quel{letter}ov" for letter in "abcdefghijkl"]
FINDINGS = ["fever", "cough", "Gleason score high", "Hodgkin Lymphoma", "rash", "oedema", "pain"]


def saved(fitted):
    return json.dumps(fitted.state(), default=np.ndarray.tolist, ensure_ascii=False).lower()


def joined(rng, n, *parts):
    return [" ".join(map(rng.choice, parts)) for _ in range(n)]


@pytest.mark.parametrize(
    ("header", "parts"),
    [
        *((header, [FAMILY]) for header in ["Nachname", "APELLIDO 1", "Prénom", "Фамилия", "姓"]),
        ("Nom du patient", [FAMILY]),
        ("v7", [GIVEN, FAMILY]),
        ("v7", [GIVEN, ["de"], FAMILY, FAMILY]),
        ("v7", [[name.lower() for name in names] for names in (GIVEN, FAMILY, FAMILY)]),
        ("v7", [["Müller", "Schmidt", "Zorn"]]),
        ("v7", [["GARCÍA", "LÓPEZ", "PEÑA"]]),
        ("v7", [["王伟", "李娜", "张敏"]]),
        ("v7", [["佐藤", "鈴木", "高橋"]]),
        ("v7", [["محمد", "أحمد", "سمير"]]),
    ],
)
def test_a_column_of_names_makes_no_words(rng, patients, encode, header, parts):
    X = pd.concat([patients] * 3, ignore_index=True).assign(**{header: joined(rng, 1200, *parts)})
    assert not any(name.lower() in saved(encode(X)) for name in parts[-1])
    assert encode(X, keep=header).columns.loc[header, "n_words"] > 0


@pytest.mark.parametrize(
    ("header", "parts"),
    [
        ("drug_name", [["Aspirin", "Statin", "Warfarin"]]),
        ("race", [["White", "Black", "Asian"]]),
        ("patient", [["inpatient", "outpatient"]]),
        ("site", [["Left", "Right"], ["Upper", "Middle", "Lower"], ["Lobe"]]),
        ("hospital", [["St Mary", "St Thomas", "St George"]]),
        ("history", [FINDINGS[:2] + FINDINGS[4:]] * 4),
        ("分级", [["高", "中", "低"]]),
    ],
)
def test_other_labels_and_phrases_stay(rng, patients, encode, header, parts):
    X = patients.assign(**{header: joined(rng, 400, *parts)})
    assert encode(X).columns.loc[header, "n_words"] > 0


@pytest.mark.parametrize("vectorizer", [None, CountVectorizer(ngram_range=(1, 2))])
@pytest.mark.parametrize(
    ("form", "has_column"),
    [
        ("Mrs. {family} has {rest}", False),
        ("{given} {family} came in with {rest}", False),
        ("seen by dr {lower}: {rest}", False),
        ("{rest}, says nguyen or garcía", False),
        ("{lower} reports {rest}", True),
    ],
)
def test_names_inside_notes_are_no_terms(rng, encode, form, has_column, vectorizer):
    given, family = rng.choice(GIVEN, 300), rng.choice(FAMILY, 300)
    rests = [", ".join(rng.choice(FINDINGS, 6)) for _ in range(300)]
    notes = [
        form.format(given=a, family=b, lower=b.lower(), rest=rest)
        for a, b, rest in zip(given, family, rests, strict=True)
    ]
    X = pd.DataFrame({"note": notes} | ({"surname": family} if has_column else {}))
    encoder = encode(X, vectorizer=vectorizer, exclude=list(X)[1:])
    assert not any(name in saved(encoder) for name in ("zor", "quel", "nguyen", "garc"))
    assert {"fever", "gleason", "hodgkin"} <= set(encoder.vocabulary["word"])
    assert encoder.read(X).counts().shape == (300, len(encoder.vocabulary))


def test_names_in_an_event_log_are_no_levels(rng):
    log = pd.DataFrame({"subject": np.arange(400) // 2, "item": ["surname", "culture"] * 200})
    log["value"] = np.where(log["item"] == "surname", rng.choice(FAMILY, 400), "positive")
    assert list(EventWords(no_cutoff=True).fit_transform(log)) == ["culture = positive"]
