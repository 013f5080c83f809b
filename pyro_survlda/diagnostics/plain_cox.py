"""A ridge-penalised Cox model on the guide's features: the plain alternative to topics."""

from torch import Tensor

from pyro_survlda.inference.cross_validated_cox import fit_folds
from pyro_survlda.inference.isolation import one_thread
from pyro_survlda.tensors import Cohort

# Each penalty is given by the standard deviation of the log hazard that it expects.
_RISK_SPREADS = (0.1, 0.25, 0.6, 1.5)


@one_thread()
def cross_validated_risks(cohort: Cohort, folds: Tensor) -> Tensor:
    """Each subject's risk from a fit without their fold, at the other folds' best penalty."""
    spread = cohort.features.variance
    priors = spread.new_tensor(_RISK_SPREADS).square() / spread.sum().clamp(min=1e-12)
    found = fit_folds(
        cohort, folds, [cohort.features], [priors[:, None, None].expand(-1, 1, len(spread))]
    )
    best = (found.fits.sum(1, keepdim=True) - found.fits).argmax(0)
    return found.risks.gather(0, best[folds][None])[0]
