"""The estimator: it holds the parameters, and hands every call to a function of the result."""

import copy
import os
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import asdict, replace
from functools import cached_property, wraps
from typing import TYPE_CHECKING, Any, Concatenate, Literal, ParamSpec, Self, TypeVar

import numpy as np
import pandas as pd
import torch
from pyro.infer import ELBO
from pyro.optim import PyroOptim
from sklearn.base import BaseEstimator
from sklearn.exceptions import NotFittedError
from sklearn.utils import Tags, TransformerTags

from pyro_survlda.data.labels import as_table
from pyro_survlda.data.outcome_columns import OutcomeSpec
from pyro_survlda.errors import InputError
from pyro_survlda.estimator.fit import fit_result
from pyro_survlda.estimator.lazy import plots, reports
from pyro_survlda.estimator.scikit_survival import scorable
from pyro_survlda.estimator.validation import Validation
from pyro_survlda.guides import LinearAmortizer, SurvLDAGuide
from pyro_survlda.inference.isolation import one_thread
from pyro_survlda.model import SurvLDAModel
from pyro_survlda.results import (
    attributes,
    bands,
    causes,
    checks,
    draws,
    explanations,
    hazard_ratios,
    predictions,
    summaries,
)
from pyro_survlda.results.file import schema
from pyro_survlda.results.infer import infer
from pyro_survlda.results.inputs import DataRead
from pyro_survlda.results.result import Result
from pyro_survlda.results.study import added_value, cohort, table_one, table_two, validation
from pyro_survlda.survival import SurvivalModel
from pyro_survlda.topics import TopicModel

if TYPE_CHECKING:
    from matplotlib.axes import Axes

Auto = Literal["auto"]
Columns = Hashable | Sequence[Hashable]  # one label, several, or None
_Arguments = ParamSpec("_Arguments")
_Returned = TypeVar("_Returned")


def _method(
    function: Callable[Concatenate[Result, _Arguments], _Returned],
) -> Callable[Concatenate["SurvLDA", _Arguments], _Returned]:
    """A function of the result as a method, with its signature and its docstring."""

    @wraps(function)
    def method(
        self: "SurvLDA", /, *args: _Arguments.args, **kwargs: _Arguments.kwargs
    ) -> _Returned:
        with one_thread():
            return function(self._result, *args, **kwargs)

    return method


def _attribute(function: Callable[[Result], Any], doc: str | None = None) -> Any:
    return property(_method(function), doc=doc)


class SurvLDA(BaseEstimator):
    """Topics of features that occur together, and what each means for survival.

    Parameters
    ----------
    n_topics, eta, penalty : number, list or "auto"
        The number of topics; η in `topic bound + η · survival loss`; and the guide's penalty, as
        a multiple of an empirical-Bayes estimate. Lists are searched by 5-fold cross-validation,
        and "auto" leaves the choice to the data. At η = 0 the topics are unsupervised.
    alpha : float or "auto"
        The prior's Dirichlet parameter. Smaller values expect fewer topics per subject. "auto" is
        0.15 for a table that has latent classes, and otherwise 1.
    selection : "balanced" or "fewest"
        "fewest" is the published rule. "balanced" also asks for a good fit to the words.
    topics : "lda", "mixture", "sage", "ctm", "etm" or a `TopicModel`
    survival : "cox", "weibull", "lognormal", "loglogistic", "piecewise", "deepsurv", "deephit",
        or a `SurvivalModel`
    direct : bool
        Whether a penalised direct term may carry the risk that no topic does. There is none at
        η = 0, or where it does not improve the held-out likelihood.
    words : "table", "bag" or "counts"
        Each column gives one word; the published bag of a table's words; or each column is a word
        and each cell its count. A sparse matrix is counts.
    features, exclude : list of columns
        The only ones to use, even if they look like leaks; and those to leave out.
    keep : list of columns
        Those known at the start, which are used even if they look like leaks. The others stay.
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
    time_unit : str
        The unit of the times, such as "days", for axes and tables. It converts nothing.
    guide : "linear", "kernel", "deep", or a function from `(n_features, n_topics)` to a module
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
    preset : "paper" or None
        The published model and rule with nothing added: a bag of all the words, "fewest", no
        penalty and no direct term.
    """

    def __init__(
        self,
        n_topics: int | Sequence[int] | Auto = "auto",
        *,
        eta: float | Sequence[float] | Auto = "auto",
        penalty: float | Sequence[float] | Auto = "auto",
        alpha: float | Auto = "auto",
        selection: Literal["balanced", "fewest"] = "balanced",
        topics: str | TopicModel = "lda",
        survival: str | SurvivalModel = "cox",
        direct: bool = True,
        words: Literal["table", "bag", "counts"] = "table",
        features: Columns = None,
        exclude: Columns = None,
        keep: Columns = None,
        bins: Mapping[Any, Sequence[float]] | None = None,
        categorical: Columns = None,
        text: Columns = None,
        vectorizer: BaseEstimator | None = None,
        strata: Columns = None,
        adjust_for: Columns = None,
        prevalence_by: Columns = None,
        content_by: Columns = None,
        seed_words: Mapping[str, Columns] | None = None,
        guide: str | LinearAmortizer | Callable[[int, int], torch.nn.Module] = "linear",
        elbo: ELBO | None = None,
        optimizer: PyroOptim | None = None,
        n_steps: int | None = None,
        random_state: int | np.random.Generator | np.random.RandomState | None = 0,
        progress: bool = True,
        device: str | torch.device = "cpu",
        n_jobs: int | None = None,
        time_unit: str | None = None,
        preset: Literal["paper"] | None = None,
    ) -> None:
        self.n_topics = n_topics
        self.eta = eta
        self.penalty = penalty
        self.alpha = alpha
        self.selection = selection
        self.topics = topics
        self.survival = survival
        self.direct = direct
        self.words = words
        self.features = features
        self.exclude = exclude
        self.keep = keep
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
        self.time_unit = time_unit
        self.preset = preset

    def fit(
        self,
        X: Any,
        y: np.ndarray | pd.DataFrame | None = None,
        *,
        duration_col: Hashable | list[Hashable] = None,
        event_col: Hashable = None,
        event_value: object = None,
        entry_col: Hashable = None,
        weights_col: Hashable = None,
        competing_value: object = None,
        cluster_col: Hashable = None,
        on_read: Callable[[DataRead], object] | None = None,
    ) -> Self:
        """Fit to one row per subject. If it fails, an earlier fit is kept.

        Parameters
        ----------
        X : frame, array or SciPy sparse matrix
        y : scikit-survival's structured array, or a frame with `time` and `event`, and perhaps
            `entry`, `weight` and `cluster`. Without it, they are the columns of `X` named below.
        duration_col : the time. Of a list of columns, each row takes the first that is filled in.
        event_value : the value or values that mean the event; all others count as censored.
        entry_col : the start of each subject's time at risk.
        weights_col : sampling weights. Only their ratios matter.
        competing_value : the value or values that mean competing events, each a cause with
            effects of its own. An empty list says that none of the other values competes.
        cluster_col : rows that belong together, such as one subject's visits, or a family.
            Folds, resamples and intervals respect it.
        on_read : called once with a `DataRead`, after the data is checked and before training.
        """
        spec = OutcomeSpec(
            duration_col,
            event_col,
            event_value,
            entry_col,
            weights_col,
            competing_value,
            cluster_col,
        )
        self._fitted = fit_result(X, y, spec, self.get_params(deep=False), on_read)
        self.__dict__.pop("_guide_copy", None)
        return self

    def fit_transform(self, X: Any, y: Any = None, **outcome: Any) -> pd.DataFrame:
        """Fit, and return weights for every row of `X` that have not seen that row's outcome.

        These are `oof_weights_`, so that a pipeline's next step learns from no leak. Rows that the
        fit left out get the weights of `transform`.
        """
        weights, rows = self.fit(X, y, **outcome).oof_weights_, self._result.training.rows
        if len(rows) == as_table(X).shape[0]:
            return weights
        everyone = self.transform(X)
        everyone.iloc[rows] = weights.to_numpy()
        return everyone

    n_topics_ = _attribute(lambda result: len(result.names))
    eta_ = _attribute(lambda result: result.eta)
    penalty_ = _attribute(lambda result: result.penalty)
    n_subjects_ = _attribute(lambda result: result.n_subjects)
    n_events_ = _attribute(lambda result: result.n_events)
    censored_values_ = _attribute(lambda result: list(result.inputs.censored_values))
    landmark_ = _attribute(lambda result: result.landmark)
    outcome_ = _attribute(
        lambda result: asdict(result.inputs.spec), "The arguments of `fit` about the outcome."
    )
    topic_share_ = _attribute(
        lambda result: result.topic_share,
        "The share of the variance in risk that the topics explain; the direct term has the rest.",
    )
    n_features_in_ = _attribute(lambda result: len(result.inputs.words.columns))
    cv_concordance_ = _attribute(
        lambda result: result.cv_concordance,
        "Harrell's C within the held-out folds, less what choosing the setting adds by luck.",
    )
    cv_results_ = _attribute(lambda result: result.cv_results.copy(), "A row per setting tried.")
    history_ = _attribute(lambda result: result.history.copy(), "The loss and its terms by step.")
    feature_names_in_ = _attribute(attributes.feature_names)
    columns_ = _attribute(attributes.columns)
    vocabulary_ = _attribute(attributes.vocabulary)
    topic_words_ = _attribute(attributes.topic_words)
    oof_weights_ = _attribute(attributes.oof_weights)
    oof_risk_ = _attribute(attributes.oof_risk)
    training_outcomes_ = _attribute(attributes.training_outcomes)
    extras_ = _attribute(attributes.extras)
    causes_ = _attribute(causes.causes)
    details_ = _attribute(summaries.details)

    transform = _method(predictions.transform)
    predict = _method(predictions.predict)
    predict_cumulative_hazard = _method(predictions.predict_cumulative_hazard)
    predict_survival_function = scorable(_method(predictions.predict_survival_function))
    predict_survival_interval = _method(bands.predict_survival_interval)
    predict_risk_draws = _method(bands.predict_risk_draws)
    predict_cumulative_incidence = _method(predictions.predict_cumulative_incidence)
    predict_median = _method(predictions.predict_median)
    predict_words = _method(predictions.predict_words)
    score = _method(predictions.score)
    evaluate = _method(predictions.evaluate)
    explain = _method(explanations.explain)
    summary = _method(summaries.summary)
    top_words = _method(summaries.top_words)
    contrasts = _method(hazard_ratios.contrasts)
    adjustment_summary = _method(hazard_ratios.adjustment_summary)
    check_proportional_hazards = _method(checks.check_proportional_hazards)
    check_calibration = _method(checks.check_calibration)
    compare_with_cox = _method(checks.compare_with_cox)
    compare_with_adjusters = _method(added_value.compare_with_adjusters)
    describe_topics = _method(table_one.describe_topics)
    describe_follow_up = _method(cohort.describe_follow_up)
    describe_missing = _method(cohort.describe_missing)
    hazard_ratio_table = _method(table_two.hazard_ratio_table)
    to_arviz = _method(draws.to_arviz)
    encode = _method(attributes.encode)

    @property
    def guide_(self) -> SurvLDAGuide:
        """The plain Pyro guide. It is a copy, so training it further changes no prediction."""
        return self._guide_copy

    @property
    def model_(self) -> SurvLDAModel:
        """The plain Pyro model, at the chosen η."""
        return self.guide_.model

    def rename_topics(self, names: Sequence[str] | Mapping[str, str] | pd.Series) -> Self:
        """Name the topics, by a list in their order or a mapping from their present names."""
        self._fitted = summaries.renamed(self._result, names)
        return self

    def validate(
        self,
        X: Any,
        y: Any = None,
        *,
        times: Any = None,
        compare: Any = None,
        reference: str | None = None,
        cause: Any = None,
        **outcome: Any,
    ) -> Validation[Self]:
        """Test the model and its topics in another cohort. A loaded model can do this too.

        `times` defaults to three round ones within both cohorts' follow-up. `compare` and `cause`
        are as in `evaluate`, and `reference` is as in `summary`. If this cohort names or codes its
        outcome differently, give those arguments of `fit` again, such as `duration_col`.
        """
        result = validation.with_outcome(self._result, outcome)
        found = validation.validate(result, X, y, times, compare, reference, cause)
        recalibrated = type(self)(**self.get_params(deep=False))
        recalibrated._fitted = found.recalibrated
        return Validation(found, recalibrated)

    def infer(
        self,
        X: Any,
        y: Any = None,
        *,
        method: str | Callable[..., Any],
        draws: int | None = None,
        chains: int = 4,
        warmup: int | None = None,
        target_accept: float | None = None,
        max_tree_depth: int | None = None,
        random_state: int | None = None,
    ) -> Any:
        """Draws by another method, in the same container as `to_arviz`, with topics aligned.

        Chains that have not converged, diverge or are cut short give a warning.

        Parameters
        ----------
        X, y : the training data, as given to `fit`.
        method : "nuts", "svi", "bootstrap", or a Pyro guide class, MCMC kernel class or function
            from a model to either. "svi" and "bootstrap" count each outcome η times, and say so
            in `attrs` and in a warning. All others are for the untempered posterior.
        draws : per chain. By default 100 for "bootstrap", 500 for a kernel, and otherwise 1000.
        chains : for "nuts" and kernels. `n_jobs` runs them side by side.
        warmup : 150 draws for "nuts", 300 for a kernel, and 1000 steps of SVI for a guide.
        target_accept, max_tree_depth : for "nuts"; 0.65 and 10 by default.
        random_state : the fit's own by default.
        """
        return infer(
            self._result,
            self.n_jobs,
            X,
            y,
            method=method,
            draws=draws,
            chains=chains,
            warmup=warmup,
            target_accept=target_accept,
            max_tree_depth=max_tree_depth,
            random_state=random_state,
        )

    # Each plot draws on `ax`, or on a new figure of a fitting size, and returns the axes.

    def plot_topics(self, ax: "Axes | None" = None, *, max_words: int | None = None) -> "Axes":
        """The heatmap: how much commoner each finding is in each topic than in the rest.

        Topics rise in risk from left to right. Dots mark each topic's top ten words, and are
        filled where the word comes back in at least 70% of refits.

        Parameters
        ----------
        max_words : the most rows. By default all words are shown if there are at most 80;
            otherwise the topics take turns to pick their most telling ones.
        """
        return plots().plot_topics(self._result, ax, max_words)

    def plot_coefficients(
        self,
        ax: "Axes | None" = None,
        *,
        prob: float = 0.95,
        reference: str | None = None,
        cause: Any = None,
    ) -> "Axes":
        """A forest plot of `summary`'s `hr`. Grey bars include 1; hollow marks are unstable."""
        return plots().plot_coefficients(causes.of_cause(self._result, cause), ax, prob, reference)

    def plot_km(self, ax: "Axes | None" = None, *, topics: Any = None, cause: Any = None) -> "Axes":
        """Kaplan-Meier curves of the training subjects, by their largest out-of-fold topic.

        With competing events they are Aalen-Johansen's cumulative incidence of `cause`. They honour
        entry times and weights, and pool the strata. The numbers at risk count subjects, whatever
        their weights. `topics` picks some by name. A loaded model holds no subjects, and refuses.
        """
        return plots().plot_km(causes.of_cause(self._result, cause), ax, topics)

    def plot_calibration(
        self, ax: "Axes | None" = None, *, n_groups: int = 4, times: Any = None, cause: Any = None
    ) -> "Axes":
        """`check_calibration` as observed against predicted, with a line per time."""
        return plots().plot_calibration(causes.of_cause(self._result, cause), ax, n_groups, times)

    def plot_survival(
        self,
        X: Any,
        ax: "Axes | None" = None,
        *,
        times: Any = None,
        prob: float = 0.95,
        kind: str = "findings",
    ) -> "Axes":
        """Predicted curves: with bands for up to 4 subjects, named for up to 8, else by risk.

        Of more than 100 subjects, 100 are drawn, evenly spaced from the lowest risk to the highest.
        `kind` is as in `predict_survival_interval`.
        """
        return plots().plot_survival(self._result, X, ax, times, prob, kind)

    def plot_subject(
        self,
        row: Any,
        ax: "Axes | None" = None,
        *,
        times: Any = None,
        prob: float = 0.95,
        kind: str = "findings",
    ) -> "Axes":
        """One subject's curve with its band, and topic mix. `row` is a series or one row of `X`."""
        return plots().plot_subject(self._result, row, ax, times, prob, kind)

    def plot_replicated_km(
        self, draws: Any, ax: "Axes | None" = None, *, group: str = "posterior", n_curves: int = 50
    ) -> "Axes":
        """The observed Kaplan-Meier curve among those of cohorts that the model generated.

        `draws` is from `to_arviz` or `infer`, on subjects with outcomes. `group` may be "prior".
        """
        return plots().plot_replicated_km(self._result, draws, ax, group, n_curves)

    def plot_search(self, ax: "Axes | None" = None, *, metric: str = "concordance") -> "Axes":
        """`cv_results_`: "concordance", "word_gain" or "log_likelihood" for each setting tried."""
        return plots().plot_search(self._result, ax, metric)

    def plot_history(self, ax: "Axes | None" = None) -> "Axes":
        """`history_`: how the loss and each of its terms moved in training."""
        return plots().plot_history(self._result, ax)

    def report(self, path: str | os.PathLike[str], *, reference: str | None = None) -> None:
        """Write one self-contained HTML page for a clinician, atomically.

        It holds no individual's row or id. A loaded model's report leaves out the parts that need
        the training subjects, and says so. `reference` is as in `summary`.
        """
        reports().write_report(self._result, path, reference)

    def save(self, path: str | os.PathLike[str], extras: Mapping[Any, Any] | None = None) -> None:
        """Write one versioned file, atomically. It holds no pickle and no subject's features.

        `extras` are your own plain values and arrays, which `load` gives back as `extras_`.
        Without them, a loaded model's are kept.
        """
        result = self._result if extras is None else replace(self._result, extras=dict(extras))
        schema.save(path, result, self.get_params(deep=False))

    @classmethod
    def load(cls, path: str | os.PathLike[str], **own_components: Any) -> Self:
        """Open a model file.

        A file runs no code, so a `topics`, `survival` or `guide` of your own must be passed again.
        """
        result, parameters = schema.load(path, own_components)
        model = cls(**parameters)
        model._fitted = result
        return model

    def get_feature_names_out(self, input_features: object = None) -> np.ndarray:
        """The topics' names, which are the columns of `transform`."""
        return np.array(self._result.names, dtype=object)

    def set_output(self, *, transform: str | None = None) -> Self:
        """Accept a pipeline's request for pandas output, which `transform` always gives."""
        if transform not in (None, "default", "pandas"):
            raise InputError(f"SurvLDA transforms to pandas frames only; got {transform!r}.")
        return self

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.transformer_tags = TransformerTags(preserves_dtype=[])
        inputs = tags.input_tags
        inputs.sparse = inputs.allow_nan = inputs.string = inputs.categorical = True
        return tags

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_fitted")

    @property
    def _result(self) -> Result:
        if not self.__sklearn_is_fitted__():
            raise NotFittedError("This SurvLDA has not been fitted yet; call fit or load first.")
        return self._fitted

    @cached_property
    def _guide_copy(self) -> SurvLDAGuide:
        return copy.deepcopy(self._result.guide)
