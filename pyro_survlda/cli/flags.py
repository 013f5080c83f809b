"""The library's options, spelled as the flags that set them."""

from pyro_survlda.cli.arguments import flags
from pyro_survlda.errors import InputError, Option, SurvLDAWarning


def flag(option: Option) -> str:
    """An option that no flag sets keeps its name in Python."""
    setters = [action for action in flags() if action.dest == option.name]
    switches = [action for action in setters if action.nargs == 0 and action.const == option.value]
    spelling = "/".join(dict.fromkeys(action.option_strings[0] for action in switches or setters))
    if not spelling:
        return str(option)
    return spelling if switches or option.value is None else f"{spelling} {option.value}"


def with_flags(message: object) -> str:
    """An error or a warning as it should read on the command line."""
    if isinstance(message, InputError | SurvLDAWarning):
        return message.spelled(flag)
    return str(message)
