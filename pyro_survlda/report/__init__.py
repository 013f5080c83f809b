"""Offline pages about a fitted result, and about its validation."""

from pyro_survlda.report.page import write_report, write_validation_report

__all__ = ["write_report", "write_validation_report"]
