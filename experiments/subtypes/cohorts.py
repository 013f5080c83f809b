"""Cohorts whose subjects have a known class, which no method is shown."""

from functools import cache

import numpy as np
import pandas as pd

from experiments.data import DATA_DIR, Dataset, load

TABLES = ("aml", "planted", "support", "metabric", "mds")
TEXT = "tcga_reports"
TEXT_TOPICS = 15
_AT_THE_BEDSIDE = (
    "age sex race num.co diabetes dementia ca hday scoma meanbp hrt resp temp wblc pafi ph alb "
    "bili crea bun sod glucose urine"
)
# The column that is the class, and then any other that tells the same.
_CLASS_COLUMNS = {"metabric": ["CLAUDIN_SUBTYPE", "INTCLUST"], "mds": ["WHO_2016"]}
_CLASS_FILES = {"aml": ("classes", "class"), TEXT: ("types", "type")}


@cache
def labelled(name: str) -> tuple[Dataset, pd.Series]:
    """A cohort, and its subjects' classes under the same index."""
    if name == "planted":
        return planted_classes()
    if name == "support":
        study = pd.read_csv(DATA_DIR / "support_raw" / "support2.csv.gz")
        study = study.sample(4000, random_state=0, ignore_index=True)
        frame = study[_AT_THE_BEDSIDE.split()].assign(time=study["d.time"], event=study["death"])
        return Dataset(name, frame), study["dzgroup"]
    if name in _CLASS_FILES:
        file, column = _CLASS_FILES[name]
        return load(name), pd.read_csv(DATA_DIR / name / f"{file}.csv.gz")[column]
    columns = _CLASS_COLUMNS[name]
    frame = load(name).frame.dropna(subset=columns[0])
    return Dataset(name, frame.drop(columns=columns)), frame[columns[0]]


def planted_classes(size: int = 2000) -> tuple[Dataset, pd.Series]:
    """Six classes in three pairs of equal risk, with twelve columns of noise, and age."""
    random = np.random.default_rng(0)
    classes = random.integers(6, size=size)
    marked = classes[:, None] == np.arange(6).repeat(2)  # (subjects, two columns per class)
    blocks = {
        "number": random.normal(1.6 * marked),
        "flag": random.binomial(1, np.where(marked, 0.7, 0.08)),
        "other_number": random.normal(size=(size, 6)),
        "other_flag": random.binomial(1, 0.3, (size, 6)),
    }
    age = random.normal(62, 11, size).round()
    log_hazard = np.array([-0.8, 0, 0.8]).repeat(2)[classes] + 0.03 * (age - 62)
    death, leaving = random.exponential(np.exp(-log_hazard)), random.exponential(2.5, size)
    frame = pd.concat(
        [pd.DataFrame(block).add_prefix(f"{name}_") for name, block in blocks.items()], axis=1
    ).assign(age=age, time=np.minimum(death, leaving), event=(death < leaving).astype(int))
    return Dataset("planted", frame), pd.Series(classes)
