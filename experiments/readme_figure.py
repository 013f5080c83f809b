"""Draw the README's heatmap from the demo data: `python -m experiments.readme_figure`."""

from pathlib import Path

from pyro_survlda import SurvLDA
from pyro_survlda.datasets import load_demo

TARGET = Path(__file__).parent.parent / "docs" / "heatmap.png"


def main():
    model = SurvLDA().fit(load_demo(), duration_col="time", event_col="event")
    model.plot_topics().figure.savefig(TARGET, dpi=100, pil_kwargs={"optimize": True})


if __name__ == "__main__":
    main()
