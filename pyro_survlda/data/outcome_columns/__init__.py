"""Times, events, entry times and weights, from named columns or from ``y``."""

from pyro_survlda.data.outcome_columns.amounts import DatesAsTime
from pyro_survlda.data.outcome_columns.reading import TableOutcomes, read_outcomes
from pyro_survlda.data.outcome_columns.spec import OutcomeSpec

__all__ = ["DatesAsTime", "OutcomeSpec", "TableOutcomes", "read_outcomes"]
