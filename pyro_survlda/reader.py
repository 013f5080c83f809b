"""The public names of the file reader."""

from pyro_survlda.data.cells.dates import days_between
from pyro_survlda.data.files.read_table import read_table

__all__ = ["days_between", "read_table"]
