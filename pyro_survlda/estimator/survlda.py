"""The estimator: its parameters, and `fit`."""

import os
import sys
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any, Self

import pandas as pd
import torch
from scipy import sparse
from tqdm import tqdm

from pyro_survlda.data.labels import as_table
from pyro_survlda.data.outcome_columns import OutcomeSpec
from pyro_survlda.errors import warn
from pyro_survlda.estimator import options
from pyro_survlda.estimator.limits import require_room_to_fit
from pyro_survlda.estimator.pictures import Pictures
from pyro_survlda.estimator.scikit import ScikitLearn
from pyro_survlda.inference import fitting
from pyro_survlda.inference.isolation import one_thread
from pyro_survlda.inference.problem import Problem
from pyro_survlda.inference.search.selection import RULES
from pyro_survlda.inference.workers.pool import Workers
from pyro_survlda.model import SurvLDAModel
from pyro_survlda.results.checks import Checks
from pyro_survlda.results.draws import Posteriors
from pyro_survlda.results.explanations import Explanations
from pyro_survlda.results.file import schema as storage
from pyro_survlda.results.inputs import DataRead, Inputs
from pyro_survlda.results.predictions import Predictions
from pyro_survlda.results.result import collect
from pyro_survlda.results.summaries import Summaries
from pyro_survlda.tensors import Layout


class SurvLDA(Predictions, Summaries, Posteriors, Checks, Explanations, Pictures, ScikitLearn):
    """Topics of features that occur together, and what each means for survival.

    Parameters
    ----------
    n_topics, eta, penalty : number, list or "auto"
        The number of topics; η in `topic bound + η · survival loss`; and the guide's penalty, as
        a multiple of an empirical-Bayes estimate. Lists and "auto" are searched by 5-fold
        cross-validation. At η = 0 the topics are unsupervised.
    alpha : float
        The prior's Dirichlet parameter. Smaller values expect fewer topics per subject.
    selection : "balanced" or "fewest"
        "fewest" is the published rule. "balanced" also asks for a good fit to the words.
    topics : "lda", "mixture", "sage", "ctm", "etm" or a `TopicModel`
    survival : "cox", "weibull", "lognormal", "loglogistic", "deepsurv", "deephit" or a
        `SurvivalModel`
    words : "table" or "counts"
        Whether columns are turned into words, or are word counts. A sparse matrix is counts.
    features, exclude : list of columns
        Those to use, even if they look like leaks; and those to leave out.
    bins : dict
        Cut points by column, closed on the left.
    categorical, text : list of columns
        Numbers that are really labels; free text.
    vectorizer : scikit-learn vectoriser for the text columns
    strata, adjust_for : list of columns
        Those with a baseline hazard per level; those that enter the hazard directly.
    prevalence_by, content_by : list of columns
        Covariates that shift how common each topic is, and which words are used.
    seed_words : dict
        Guided topics: each name, with a few words that the topic should favour.
    guide : "kernel", "linear", "deep", or a function from `(n_features, n_topics)` to a module
    elbo, optimizer : a Pyro ELBO and a Pyro optimiser, in place of the defaults
    n_steps : int
        A fixed number of SVI steps, in place of stopping on convergence.
    random_state : int or None
    progress : bool
        One bar, in a terminal or notebook only.
    device : str
        The torch device to train on. The fitted model lives on the CPU.
    n_jobs : int
        joblib workers. The result does not depend on them.
    """

    def __init__(
        self,
        n_topics: Any = "auto",
        *,
        eta: Any = "auto",
        penalty: Any = "auto",
        alpha: float = 1.0,
        selection: str = "balanced",
        topics: Any = "lda",
        survival: Any = "cox",
        words: str = "table",
        features: Any = None,
        exclude: Any = None,
        bins: Any = None,
        categorical: Any = None,
        text: Any = None,
        vectorizer: Any = None,
        strata: Any = None,
        adjust_for: Any = None,
        prevalence_by: Any = None,
        content_by: Any = None,
        seed_words: Any = None,
        guide: Any = "kernel",
        elbo: Any = None,
        optimizer: Any = None,
        n_steps: int | None = None,
        random_state: Any = 0,
        progress: bool = True,
        device: Any = "cpu",
        n_jobs: int | None = None,
    ) -> None:
        self.n_topics = n_topics
        self.eta = eta
        self.penalty = penalty
        self.alpha = alpha
        self.selection = selection
        self.topics = topics
        self.survival = survival
        self.words = words
        self.features = features
        self.exclude = exclude
        self.bins = bins
        self.categorical = categorical
        self.text = text
        self.vectorizer = vectorizer
        self.strata = strata
        self.adjust_for = adjust_for
        self.prevalence_by = prevalence_by
        self.content_by = content_by
        self.seed_words = seed_words
        self.guide = guide
        self.elbo = elbo
        self.optimizer = optimizer
        self.n_steps = n_steps
        self.random_state = random_state
        self.progress = progress
        self.device = device
        self.n_jobs = n_jobs

    @one_thread()
    def fit(
        self,
        X: Any,
        y: Any = None,
        *,
        duration_col: Any = None,
        event_col: Any = None,
        event_value: Any = None,
        entry_col: Any = None,
        weights_col: Any = None,
        competing_value: Any = None,
        on_read: Callable[[DataRead], object] | None = None,
    ) -> Self:
        """Fit to one row per subject. If it fails, an earlier fit is kept.

        Parameters
        ----------
        X : frame, array or SciPy sparse matrix
        y : scikit-survival's structured array, or a frame with `time` and `event`, and perhaps
            `entry` and `weight`. Without it, the outcome is in the columns of `X` named below.
        event_value : the value or values that mean the event; all others count as censored.
        entry_col : the start of each subject's time at risk.
        weights_col : sampling weights. Only their ratios matter.
        competing_value : the value or values that mean competing events, for "deephit".
        on_read : called once with a `DataRead`, after the data is checked and before training.
        """
        spec = OutcomeSpec(
            duration_col, event_col, event_value, entry_col, weights_col, competing_value
        )
        grid = options.read_grid(self.n_topics, self.eta, self.penalty)
        rule = options.named("selection", self.selection, RULES)
        topics, survival, amortizer = (
            options.component(name, getattr(self, name)) for name in options.COMPONENTS
        )
        training = options.read_training(self.elbo, self.optimizer, self.n_steps)
        alpha, seed = options.read_alpha(self.alpha), options.read_seed(self.random_state)
        device = options.read_device(self.device)

        if sparse.issparse(X):  # its shape is free to read, and its columns are not
            require_room_to_fit(X.shape[0], X.shape[-1], grid)
        inputs, subjects, outcomes = Inputs.learn(X, y, spec, self.get_params(deep=False))
        require_room_to_fit(len(subjects), len(inputs.words.vocabulary), grid)
        cohort = inputs.training_cohort(subjects, outcomes, self.seed_words)
        vocabulary = inputs.words.vocabulary
        options.require_supported(survival, cohort, grid)
        seeds = options.read_seed_words(self.seed_words, vocabulary, grid)
        topics = topics.for_vocabulary(tuple(vocabulary["word"]))
        _warn_of_leaks(inputs.words.columns)
        if on_read is not None:
            on_read(DataRead.of(inputs, outcomes))

        with self._progress_bar() as bar:
            placed = (
                cohort if device.type == "cpu" else cohort.take(torch.arange(len(cohort)), device)
            )
            layout = Layout.of(placed, 2, alpha)
            layout = replace(layout, seeds=None if seeds is None else seeds.to(device))
            groups = torch.as_tensor(inputs.words.feature_groups, device=device)
            template = SurvLDAModel(layout, topics, survival)
            worded = torch.isin(groups, torch.as_tensor(inputs.words.word_groups, device=device))
            problem = Problem.prepare(placed, groups, worded, template, amortizer, training, seed)
            with Workers(problem, self.n_jobs, bar.update) as workers:
                found = fitting.fit(problem, grid, rule, workers)
            guided = list(self.seed_words or ())
            rows = pd.Series(outcomes.rows, subjects.index)
            self._state = collect(found, problem, cohort, inputs, rows, guided)
        self._open_guide = None
        notes = zip(self._result.names, self._notes(), strict=True)
        if flagged := [f"{name}: {note}" for name, note in notes if note]:
            warn(f"Fewer topics may do ({'; '.join(flagged)}).")
        return self

    def fit_transform(self, X: Any, y: Any = None, **outcome: Any) -> pd.DataFrame:
        """Fit, and return weights for every row of `X` that have not seen that row's outcome.

        These are `oof_weights_`, so that a pipeline's next step learns from no leak. Rows that the
        fit left out get the weights of `transform`.
        """
        weights, rows = self.fit(X, y, **outcome).oof_weights_, self._training.rows
        if len(rows) == as_table(X).shape[0]:
            return weights
        everyone = self.transform(X)
        everyone.iloc[rows] = weights.to_numpy()
        return everyone

    @one_thread()
    def save(self, path: str | os.PathLike[str], extras: Mapping[Any, Any] | None = None) -> None:
        """Write one versioned file, atomically. It holds no pickle and no subject's features.

        `extras` are your own plain values and arrays, which `load` gives back as `extras_`.
        Without them, a loaded model's are kept.
        """
        result = self._result if extras is None else replace(self._result, extras=dict(extras))
        storage.save(path, result, self.get_params(deep=False))

    @classmethod
    @one_thread()
    def load(cls, path: str | os.PathLike[str], **own_components: Any) -> Self:
        """Open a model file.

        A file runs no code, so a `topics`, `survival` or `guide` of your own must be passed again.
        """
        result, parameters = storage.load(path, own_components)
        model = cls(**parameters)
        model._state = result, None
        return model

    def _progress_bar(self) -> tqdm:
        watched = sys.stderr is not None and (sys.stderr.isatty() or "ipykernel" in sys.modules)
        text = "Fitting: {n} runs of SVI done [{elapsed}]"
        return tqdm(disable=not (self.progress and watched), leave=False, bar_format=text)


def _warn_of_leaks(columns: pd.DataFrame) -> None:
    leaks = columns[(columns["use"] == "left out") & columns["reason"].str.startswith("gives away")]
    if len(leaks):
        named = "; ".join(f"{label!r} {reason}" for label, reason in leaks["reason"].items())
        warn(f"Left out: {named}.")
