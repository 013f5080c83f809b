"""Matplotlib and Jinja load only when a plot or a report is asked for."""

from functools import partial
from importlib import import_module

plots = partial(import_module, "pyro_survlda.plots")
reports = partial(import_module, "pyro_survlda.report")
