"""What a user does with the draws, in either ArviZ. As a script, it needs no torch."""

import pickle
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import arviz as az
import matplotlib.pyplot as plt
import numpy as np

from pyro_survlda.results.arviz_container import to_container


def use(groups, labels, notes):
    draws, is_old = to_container(groups, labels, notes), az.__version__.startswith("0.")
    assert type(draws).__name__ == ("InferenceData" if is_old else "DataTree")
    assert draws.attrs["method"] == draws.posterior.attrs["method"] == notes["method"]
    summary = az.summary(draws, var_names=["beta"], round_to="none")
    assert summary.index.tolist() == [f"beta[{topic}]" for topic in labels["topic"]]
    means = groups["posterior"]["beta"][1].mean((0, 1))
    np.testing.assert_allclose(summary["mean"], means, atol=1e-5)
    per_topic = 2 + len(labels["word"]) + len(labels["subject"])
    assert len(az.summary(draws, kind="stats")) == len(means) * per_topic

    az.plot_forest(draws, var_names=["beta"])
    shown = [t.get_text() for ax in plt.gcf().axes for t in [*ax.texts, *ax.get_yticklabels()]]
    assert all(any(topic in text for text in shown) for topic in labels["topic"])
    if is_old:
        az.plot_ppc(draws, var_names=["words"], num_pp_samples=5)
    else:
        az.plot_ppc_dist(draws, var_names=["time"], kind="ecdf", num_samples=5)
    assert len(plt.gcf().axes[0].lines) > 5
    plt.close("all")

    with TemporaryDirectory() as folder:
        draws.to_netcdf(f"{folder}/draws.nc")
        with az.rc_context({"data.load": "eager"} if is_old else {}):
            saved = az.from_netcdf(f"{folder}/draws.nc")
        for group in groups:
            assert saved[group].equals(draws[group])


if __name__ == "__main__":
    for arguments in pickle.loads(Path(sys.argv[1]).read_bytes()):
        use(*arguments)
    print(az.__version__)
