"""Tables from files as people save them."""

from pyro_survlda.reader.dates import days_between
from pyro_survlda.reader.table import read_table

__all__ = ["days_between", "read_table"]
