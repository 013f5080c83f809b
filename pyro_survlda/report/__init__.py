"""One offline page about a fitted model, written from its public calls."""

from pyro_survlda.report.page import write_report

__all__ = ["write_report"]
