"""How much each column of a table counts in shaping the topics."""

import torch
from torch import Tensor

from pyro_survlda.guides.centring import CentredFeatures, fit_centre
from pyro_survlda.inference.programmes import programme_members
from pyro_survlda.inference.relevance import are_ramps, martingale_residuals
from pyro_survlda.tensors import Cohort, Layout, WordColumns

_MOST_COMMON, _MOST_IN_ALL, _FEWEST_COLUMNS = 100, 500, 5
_COMMON = 0.02  # a flag that fewer have costs the topics nearly nothing
_LEAST_RELEVANCE = 0.1  # of the typical relevant column's
# A column's prior variance of log risk. The genes of a prognostic programme reach 0.008.
_STANDS_OUT = 0.012
_N_AXES = 10
# Two measurements that correlate at 0.99 reach it; two flags of one syndrome (95% to 2%) do not.
_COPY_SHARE = 0.7
_SAMPLE_SIZE = 3000


def informative_columns(
    cohort: Cohort, groups: Tensor, weights: Tensor, variances: Tensor
) -> Tensor:
    """(1 or replicas, sources): which make words, from the features' prior variances.

    All do, unless the table is wide. Then the topics would be about its most numerous kind of
    column, whatever that means for survival. So each replica keeps the columns that its own prior
    lets move the risk, and of those the ones that rise and fall most with others. Where
    measurements are as many as genes, whole programmes join them, or replace them if no column
    stands out.
    """
    features, n_dense = cohort.features, cohort.features.n_dense
    sources = torch.ones(1, int(groups.max()) + 1, dtype=torch.bool)
    if n_dense <= _MOST_COMMON:
        return sources
    columns, spread = WordColumns(groups[:n_dense]), features.variance[:n_dense]
    sizes = columns.total(spread).clamp(min=1e-12)
    common = sizes > _COMMON * (1 - _COMMON)
    if common.sum() <= _MOST_COMMON and columns.size <= _MOST_IN_ALL:
        return sources
    relevance = columns.total(variances[:, :n_dense] * spread) / sizes
    typical = relevance.square().sum(1, keepdim=True) / relevance.sum(1, keepdim=True)
    floor = _nth_largest(relevance, _FEWEST_COLUMNS).minimum(_LEAST_RELEVANCE * typical)

    sample = CentredFeatures(_sample(cohort), fit_centre(cohort))
    even = spread.new_full((len(sample.cohort),), 1 / len(sample.cohort))
    axes, along = sample.principal_axes(torch.arange(features.width) < n_dense, even, _N_AXES)
    merit = relevance * columns.total((along @ axes.square())[:n_dense]) / sizes
    merit = merit * (relevance >= floor)
    least = torch.where(common, _nth_largest(merit * common, _MOST_COMMON), 0)
    kept = (merit > 0) & (merit >= least.maximum(_nth_largest(merit, _MOST_IN_ALL)))

    is_ramp = are_ramps(features)
    is_measured = columns.total(is_ramp.long()) > 0
    if is_measured.sum() > max(_MOST_COMMON, len(cohort) / 2):
        values = columns.total(features.dense * is_ramp)[:, is_measured]
        stands_out = (relevance * sizes).amax(1) >= _STANDS_OUT
        members = torch.zeros_like(kept)
        residuals = martingale_residuals(cohort, weights)
        members[:, is_measured] = programme_members(values, residuals, must_relate=stands_out)
        kept = members | kept & (stands_out | ~members.any(1))[:, None]
    sources = sources.repeat(len(variances), 1)
    sources[:, : columns.size] = kept
    return sources


def copy_weights(cohort: Cohort, layout: Layout) -> Tensor:
    """(words,): under 1 for columns that say what another says, so that copies make no topic.

    A column is explained by another that accounts for most of its entropy, as age does for an age
    group. Columns that explain each other share one weight, and one that only follows has a tenth.
    """
    weights = torch.ones_like(layout.word_totals)
    if layout.word_columns is None:
        return weights
    tested = layout.columns.in_short_column
    tested[len(tested) - cohort.features.sparse.shape[1] :] = False  # the terms of notes
    if not tested.any():
        return weights
    columns = WordColumns(layout.word_columns[tested].unique(return_inverse=True)[1])
    rows = slice(None, None, 1 + len(cohort) // _SAMPLE_SIZE)
    counts = torch.as_tensor(cohort.counts[rows][:, tested.numpy()].toarray())

    def entropy(cells: Tensor) -> Tensor:
        return -torch.xlogy(cells, cells)

    # Entropies of pairs of columns, among the subjects who answered both, times their number.
    joint = (counts.T @ counts).double()
    margins = columns.total(joint)
    whole = entropy(columns.total(margins, 0))
    own = columns.total(entropy(margins), 0) - whole
    shared = own + own.T - (columns.total(columns.total(entropy(joint)), 0) - whole)
    # Chance gives half a nat per degree of freedom, and a handful of subjects prove nothing.
    freedom = columns.total(weights[tested]) - 1
    shared = shared - freedom[:, None] * freedom / 2
    explained = (shared > _COPY_SHARE * own.clamp(min=30)).fill_diagonal_(False)
    n_equals, follows = (explained & explained.T).sum(1), (explained & ~explained.T).any(1)
    weights[tested] = (torch.where(follows, 0.1, 1.0).to(weights) / (1 + n_equals))[columns.codes]
    return weights


def _sample(cohort: Cohort) -> Cohort:
    return (
        cohort
        if len(cohort) <= _SAMPLE_SIZE
        else cohort.take(torch.randperm(len(cohort))[:_SAMPLE_SIZE])
    )


def _nth_largest(values: Tensor, n: int) -> Tensor:
    """(replicas, 1) from (replicas, any); the smallest where there are fewer."""
    return values.topk(min(n, values.shape[1])).values[:, -1:]
