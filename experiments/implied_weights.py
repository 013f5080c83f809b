"""Whether the topics are the real reason for a prediction."""

from typing import Any

import numpy as np
import pandas as pd
import torch

from pyro_survlda import SurvLDA
from pyro_survlda.metrics import harrell_concordance

DESCRIPTION = (
    "`whole model` is the concordance of `predict`, direct term included. The next two multiply "
    "topic weights by `summary`'s `coef`: those of `transform`, and each subject's most probable "
    "ones given their words, the topics and the prior, without the guide."
)


def concordances(model: SurvLDA, new: Any, outcomes: pd.DataFrame) -> dict[str, float]:
    coef = model.summary()["coef"].to_numpy()
    risks = {
        "whole model": model.predict(new),
        "guide's weights": model.transform(new).to_numpy() @ coef,
        "words' weights": likeliest_weights(model, new) @ coef,
    }
    return {
        name: harrell_concordance(outcomes["time"], outcomes["event"], risk)
        for name, risk in risks.items()
    }


def likeliest_weights(fitted: SurvLDA, new: Any) -> np.ndarray:
    """(subjects, topics), the mode of the Pyro model's own density of weights and words."""
    model, sites, cohort = fitted.model_, fitted.guide_.estimates(), fitted.encode(new)
    prior, counts = model.weights_prior(sites, cohort), model.observed(cohort)
    free = torch.zeros(1, len(cohort), fitted.n_topics_, requires_grad=True)
    adam = torch.optim.Adam([free], lr=0.2)
    for _ in range(150):
        adam.zero_grad()
        words = model.words(sites, free.softmax(-1), cohort)
        (-words.log_prob(counts).sum() - prior.log_prob(free).sum()).backward()
        adam.step()
    return free.detach().softmax(-1)[0].numpy()
