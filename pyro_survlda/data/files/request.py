"""What the caller of `read_table` asks for."""

from dataclasses import dataclass

from pyro_survlda.errors import InputError, Option


@dataclass(frozen=True)
class Request:
    """The options of `read_table`, checked."""

    wanted: list[str]  # the columns that must be there
    keep: list[str]  # those of them that stay as typed
    sheet: str | int | None
    encoding: str | None
    separator: str | None
    decimal: str | None

    def __post_init__(self) -> None:
        mark = self.separator
        if mark is not None and (len(mark.encode()) != 1 or mark in '"\r\n'):
            raise InputError(Option("separator"), f" must be one character like ';', not {mark!r}.")
        if self.decimal not in (None, ".", ","):
            raise InputError(Option("decimal"), f" must be '.' or ',', not {self.decimal!r}.")
