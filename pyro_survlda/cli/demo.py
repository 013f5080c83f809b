"""`pyro-survlda demo`."""

from argparse import Namespace

from pyro_survlda.cli.analysis import Analysis, claim_folder
from pyro_survlda.cli.terminal import say
from pyro_survlda.data.outcome_columns import OutcomeSpec
from pyro_survlda.datasets import load_demo


def run(args: Namespace) -> None:
    destination = args.out and claim_folder(args)
    say("Women with breast cancer, in the German Breast Cancer Study Group's trial")
    say("(Schumacher et al., 1994). The event is recurrence or death, and time is in days.\n")
    table = load_demo()
    table.index = (table.index + 1).rename("row")
    Analysis(table, OutcomeSpec("time", "event"), {"time_unit": "days"}).run(destination)
    if destination is None:
        say("\nAdd --out DIR to keep the model, its tables and a report with pictures.")
