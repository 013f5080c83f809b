"""The baselines from scikit-survival, scikit-learn and XGBoost, each tuned on its training rows."""

from typing import Any

import numpy as np
import pandas as pd
from scipy.sparse import csr_array
from sklearn.decomposition import LatentDirichletAllocation
from sklearn.model_selection import StratifiedKFold
from sklearn.neighbors import NearestNeighbors
from sklearn.preprocessing import normalize
from sksurv.ensemble import RandomSurvivalForest
from sksurv.linear_model import CoxnetSurvivalAnalysis
from sksurv.util import Surv

from experiments.boosting import log_hazard, tuned_xgboost
from experiments.paper.curves import TimeBins, cox_curves
from experiments.paper.features import Words, for_trees, matrices
from experiments.paper.task import Prediction, Task, Topics
from pyro_survlda.metrics import harrell_concordance

# With more features than this, forests are slow, and so is the weak end of a penalty path.
_WIDE = 1000


def lasso_cox(task: Task) -> Prediction:
    """Lasso Cox; the penalty by 5-fold cross-validation."""
    train, test = matrices(task)
    smallest = 0.05 if train.shape[1] > _WIDE else 0.005
    path = {"l1_ratio": 1.0, "n_alphas": 20, "alpha_min_ratio": smallest}
    _, coef, alpha = _tune_coxnet(task, train, path)
    return _cox_prediction(task, train @ coef, test @ coef, {"alpha": alpha})


def ridge_cox(task: Task) -> Prediction:
    """Ridge Cox with cubic splines of a table's numbers; the penalty by 5-fold cross-validation."""
    train, test = matrices(task, splines=True)
    _, coef, alpha = _tune_ridge(task, train)
    return _cox_prediction(task, train @ coef, test @ coef, {"alpha": alpha})


def forest(task: Task) -> Prediction:
    """A random survival forest of 100 trees; leaf size and features per split out of bag."""
    train, test = matrices(task)
    bins = TimeBins(task, 50)  # the log-rank split costs time for every distinct time
    outcome = Surv.from_arrays(task.event, bins.ends[bins.index])
    root = int(np.sqrt(train.shape[1]))
    shapes = [(15, root)] if train.shape[1] > _WIDE else [(6, root), (15, root), (40, 2 * root)]
    grid = [
        {"min_samples_leaf": leaf, "max_features": min(features, train.shape[1])}
        for leaf, features in shapes
    ]
    forests = (
        RandomSurvivalForest(100, oob_score=True, random_state=task.seed, **settings)
        for settings in grid
    )
    best, chosen = max(
        ((model.fit(train, outcome), row) for model, row in zip(forests, grid, strict=True)),
        key=lambda fit: fit[0].oob_score_,
    )
    survival = best.predict_survival_function(test, return_array=True)
    survival = survival[:, np.searchsorted(best.unique_times_, bins.ends)]
    return Prediction(best.predict(test), bins.curves(survival, task.times), chosen)


def boosted_cox(task: Task) -> Prediction:
    """XGBoost; its depth and rounds by 5-fold cross-validation."""
    train, test = for_trees(task)
    model, chosen = tuned_xgboost(train, task.time, task.event, task.seed)
    return _cox_prediction(task, log_hazard(model, train), log_hazard(model, test), chosen)


def knn_kaplan_meier(task: Task) -> Prediction:
    """The Kaplan-Meier curve of the nearest training subjects; their number by leave-one-out."""
    train, test = matrices(task)
    bins = TimeBins(task, 50)
    sizes = [size for size in (8, 16, 32, 64, 128, 256, 512, 1024) if size < len(train)]
    index = NearestNeighbors(n_neighbors=sizes[-1], algorithm="brute").fit(train)

    def kaplan_meier(neighbours: np.ndarray) -> np.ndarray:
        shape = len(neighbours), len(bins.ends)
        cells = (np.arange(shape[0])[:, None] * shape[1] + bins.index[neighbours]).ravel()
        exits = np.bincount(cells, minlength=np.prod(shape)).reshape(shape)
        events = np.bincount(cells, task.event[neighbours].ravel(), np.prod(shape)).reshape(shape)
        at_risk = exits[:, ::-1].cumsum(axis=1)[:, ::-1]
        return np.cumprod(1 - events / at_risk.clip(1), axis=1)

    others = index.kneighbors(return_distance=False)
    size = max(
        sizes,
        key=lambda size: harrell_concordance(
            task.time, task.event, bins.risk(kaplan_meier(others[:, :size]))
        ),
    )
    survival = kaplan_meier(index.kneighbors(test, size, return_distance=False))
    return Prediction(bins.risk(survival), bins.curves(survival, task.times), {"neighbours": size})


def lda_then_cox(task: Task) -> Prediction:
    """Unsupervised LDA, then ridge Cox; topics and penalty by 5-fold cross-validation of Cox."""
    words = Words(task.train)
    counts = words.count(task.train.frame)
    fits = []
    for n_topics in (3, 10, 30):
        lda = _fit_lda(counts, n_topics, task.seed)
        weights = lda.transform(counts)
        fits.append((*_tune_ridge(task, weights), lda, weights))
    _, coef, alpha, lda, weights = max(fits, key=lambda fit: fit[0])
    topic_words = normalize(lda.components_, "l1")
    topics = Topics(
        pd.DataFrame(topic_words, columns=words.names),
        lambda: counts,
        lambda frame: lda.transform(words.count(frame)) @ topic_words,
    )
    risk = lda.transform(words.count(task.test)) @ coef
    chosen = {"n_topics": lda.n_components, "alpha": alpha}
    return _cox_prediction(task, weights @ coef, risk, chosen, topics)


def _fit_lda(counts: csr_array, n_topics: int, seed: int) -> LatentDirichletAllocation:
    # Online updates need far fewer passes than batch ones; small cohorts get more of them.
    passes = max(2, 6000 // counts.shape[0])
    return LatentDirichletAllocation(
        n_topics,
        learning_method="online",
        learning_offset=2,
        learning_decay=0.6,
        max_iter=passes,
        mean_change_tol=0.01,
        random_state=seed,
    ).fit(counts)


def _tune_ridge(task: Task, features: np.ndarray) -> tuple[float, np.ndarray, float]:
    alphas = np.geomspace(30, 0.2 if features.shape[1] > _WIDE else 1e-4, 20)
    # Coxnet needs some lasso; this little leaves a ridge.
    return _tune_coxnet(task, features, {"l1_ratio": 1e-6, "alphas": alphas})


def _tune_coxnet(
    task: Task, features: np.ndarray, path: dict[str, Any]
) -> tuple[float, np.ndarray, float]:
    """The best held-out partial likelihood on a path, with its coefficients and penalty.

    Concordance ignores the risks' scale, so it would accept curves shrunk far too much.
    """
    outcome = Surv.from_arrays(task.event, task.time)
    whole = CoxnetSurvivalAnalysis(tol=1e-6, **path).fit(features, outcome)
    scores = []
    folds = StratifiedKFold(5, shuffle=True, random_state=task.seed)
    for fitting, held in folds.split(features, task.event):
        fold = CoxnetSurvivalAnalysis(l1_ratio=whole.l1_ratio, alphas=whole.alphas_, tol=1e-6)
        risks = features[held] @ fold.fit(features[fitting], outcome[fitting]).coef_
        scores.append(_breslow_likelihood(task.time[held], task.event[held], risks))
    mean = pd.DataFrame(scores).dropna(axis=1).mean()  # a path that stops early is shorter
    best = mean.idxmax()
    return mean[best], whole.coef_[:, best], float(whole.alphas_[best])


def _breslow_likelihood(time: np.ndarray, event: np.ndarray, risks: np.ndarray) -> np.ndarray:
    """The partial log-likelihood of each column of `risks`, independent of the package's."""
    order = np.argsort(-time)
    last_at_risk = np.searchsorted(-time[order], -time[event], side="right") - 1
    return (risks[event] - np.logaddexp.accumulate(risks[order])[last_at_risk]).sum(axis=0)


def _cox_prediction(
    task: Task,
    train_risk: np.ndarray,
    risk: np.ndarray,
    chosen: dict[str, Any],
    topics: Topics | None = None,
) -> Prediction:
    return Prediction(risk, cox_curves(task, train_risk, risk), chosen, topics)
