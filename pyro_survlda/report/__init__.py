"""One offline page about a fitted result."""

from pyro_survlda.report.page import write_report

__all__ = ["write_report"]
