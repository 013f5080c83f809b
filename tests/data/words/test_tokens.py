import unicodedata

import numpy as np
import pandas as pd
import pytest

from pyro_survlda.data.words.tokens import terms


@pytest.mark.parametrize(
    ("note", "expected"),
    [
        ("Can't walk, won’t eat; CANNOT stand", "not walk not eat not stand"),
        ("doesn´t smoke, couldnt sleep, can walk", "not smoke not sleep walk"),
        ("patient's 5mg on 2020-01-03, T2 x", "patient t2"),
        ("बुखार और खांसी", "बुखार और खांसी"),
        ("காய்ச்சல் حُمَّى", unicodedata.normalize("NFC", "காய்ச்சல் حُمَّى")),
        ("fie\u0300vre, ﬁbrosis, ｃｔ, pneu\xadmonia, İshal", "fièvre fibrosis ct pneumonia ishal"),
        ("无发热，CT示肺炎。痛", "无发 发热 ct 示肺 肺炎 痛"),
        ("めまい・ｶﾞﾝ", "めま まい ガン"),
        ("ไข้สูง", "ไข้ ข้สู สูง"),
        ("폐 암 전이", "폐 암 전이"),
    ],
)
def test_terms(note, expected):
    assert terms(note) == expected.split()


@pytest.mark.parametrize(
    "phrases",
    [
        ["头晕", "无发热", "咳嗽", "胸痛", "食欲差"],
        ["めまい", "発熱なし", "咳がある", "歩行可能"],
        ["ไข้สูง", "ปวดหัว", "อ่อนเพลีย", "หายใจลำบาก"],
    ],
)
def test_notes_without_spaces_are_found_and_saved(encode, arrays, through_json, rng, phrases):
    X = pd.DataFrame({"x": ["".join(rng.choice(phrases, 6)) for _ in range(200)]})
    encoder = encode(X)
    assert encoder.columns.loc["x", "use"] == "text"
    assert set(terms(phrases[0])) <= set(encoder.vocabulary["word"])
    np.testing.assert_array_equal(arrays(through_json(encoder), X), arrays(encoder, X))


def test_diagnoses_without_spaces_stay_labels(encode, rng):
    X = pd.DataFrame({"x": rng.choice(["非小细胞肺癌", "慢性阻塞性肺疾病", "高血压"], 200)})
    assert encode(X).columns.loc["x", "use"] == "categorical"
