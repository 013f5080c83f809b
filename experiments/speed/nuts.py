"""Seconds per effective draw of β on the demo: default NUTS, and the same model in NumPyro.

`python -m experiments.speed.nuts` prints both. Each runs in a new process, so its time includes
compilation, but not importing its library.
"""

from typing import Any

import numpy as np
import pandas as pd

from experiments.markdown import markdown
from experiments.speed.timing import clock, in_new_process
from pyro_survlda import Cohort, SurvLDA
from pyro_survlda.datasets import load_demo
from pyro_survlda.guides.sites import global_priors

_PEER_RUN = {"num_warmup": 300, "num_samples": 1000, "num_chains": 4}  # the lengths of our default
_QUICK_RUN = {"num_warmup": 5, "num_samples": 5, "num_chains": 2}


def compare(quick: bool = False) -> pd.DataFrame:
    """A row per sampler, with the worst R-hat and the least bulk ESS among the topics."""
    samplers = {"pyro-survlda": "nuts.ours", "NumPyro": "nuts.peer"}
    rows = [{"sampler": name} | in_new_process(job, quick=quick) for name, job in samplers.items()]
    table = pd.DataFrame(rows)
    table["seconds per effective draw"] = cost = table["seconds"] / table["ess"]
    return table.assign(ratio=cost / cost.iloc[-1])


def ours(quick: bool) -> dict[str, float]:
    import nutpie  # noqa: F401

    data, fitted = _demo(quick)
    lengths = {"warmup": 5, "draws": 5, "chains": 2} if quick else {}
    seconds, draws = clock(lambda: fitted.infer(data, method="nuts", **lengths))
    return _figures(seconds, draws.posterior["beta"].to_numpy())


def peer(quick: bool) -> dict[str, float]:
    """NumPyro's defaults, started at the fit, so that its chains agree on the topics' labels."""
    import jax
    from numpyro.infer import MCMC, NUTS, init_to_value

    data, fitted = _demo(quick)
    cohort = fitted.encode(data)
    start = {name: v[0, 0].detach().numpy() for name, v in fitted.guide_.sites().items()}
    start["log_weights"] = fitted.guide_.log_weights(cohort)[0].detach().numpy()
    kernel = NUTS(numpyro_model(fitted, cohort), init_strategy=init_to_value(values=start))
    lengths = _QUICK_RUN if quick else _PEER_RUN
    # Mapping over the chains compiles once, where "sequential" would compile for each.
    sampler = MCMC(kernel, chain_method=_in_turn, progress_bar=False, **lengths)

    def run() -> np.ndarray:
        sampler.run(jax.random.key(0))
        draws = sampler.get_samples(group_by_chain=True)
        mean_weight = jax.nn.softmax(draws["log_weights"]).mean(-2)
        return np.asarray(draws["beta"] - (draws["beta"] * mean_weight).sum(-1, keepdims=True))

    return _figures(*clock(run))


def numpyro_model(fitted: SurvLDA, cohort: Cohort) -> Any:
    """The default model of a table at η = 1: a word per column, and Cox with Efron's ties."""
    import jax
    import jax.numpy as jnp
    import numpyro
    from numpyro.distributions import Normal, StudentT

    layout, counts = fitted.model_.layout, fitted.model_.observed(cohort).numpy()
    counts = counts.reshape(len(cohort), -1)
    in_column = np.eye(layout.columns.size, dtype=np.float32)[layout.columns.codes.numpy()]
    time, event = cohort.outcomes.time.numpy(), cohort.outcomes.event.numpy()
    latest_first, events = np.argsort(-time, kind="stable"), np.flatnonzero(event)
    last_at_risk = np.searchsorted(-time[latest_first], -time[events], side="right") - 1
    _, tie, n_tied = np.unique(time[events], return_inverse=True, return_counts=True)
    share = pd.Series(tie).groupby(tie).cumcount().to_numpy() / n_tied[tie]
    ours = global_priors(fitted.model_)
    priors = {
        "topic_logits": Normal(
            ours["topic_logits"].loc.numpy(), ours["topic_logits"].scale.numpy()
        ),
        "beta": StudentT(ours["beta"].df, ours["beta"].loc.numpy(), ours["beta"].scale),
    }

    def model() -> None:
        logits, beta = (numpyro.sample(name, priors[name]) for name in ("topic_logits", "beta"))
        prior = Normal(jnp.zeros((len(cohort), layout.n_topics)), layout.prior_scale)
        weights = jax.nn.softmax(numpyro.sample("log_weights", prior))
        scores = weights @ logits
        totals = jnp.log(jnp.exp(scores) @ in_column)
        numpyro.factor("words", (scores * counts).sum() - (totals * (counts @ in_column)).sum())
        log_risk = weights @ beta
        risk = jnp.exp(log_risk)
        tied = jax.ops.segment_sum(risk[events], tie, len(n_tied))[tie]
        at_risk = risk[latest_first].cumsum()[last_at_risk] - share * tied
        numpyro.factor("survival", (log_risk[events] - jnp.log(at_risk)).sum())

    return model


def _in_turn(run_chain: Any) -> Any:
    import jax

    return lambda chains: jax.lax.map(run_chain, chains)


def _demo(quick: bool) -> tuple[pd.DataFrame, SurvLDA]:
    data = load_demo()[: 60 if quick else None]
    return data, (SurvLDA(2, eta=1, n_steps=3) if quick else SurvLDA()).fit(data)


def _figures(seconds: float, beta: np.ndarray) -> dict[str, float]:
    import arviz

    by_topic = np.moveaxis(beta, -1, 0)  # (topics, chains, draws)
    return {
        "seconds": seconds,
        "ess": min(float(arviz.ess(draws)) for draws in by_topic),
        "r_hat": max(float(arviz.rhat(draws)) for draws in by_topic),
    }


if __name__ == "__main__":
    table = compare()
    print(markdown(table.assign(r_hat=table["r_hat"].map("{:.3f}".format))))
