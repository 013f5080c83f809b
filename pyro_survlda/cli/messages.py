"""The library's messages, with flags in place of the names of Python parameters."""

import re

# Parameters whose names are no English words, and so are replaced wherever they stand.
_NAMES = {
    "duration_col": "--time",
    "event_col": "--event",
    "event_value": "--event-value",
    "entry_col": "--entry",
    "weights_col": "--weights",
    "competing_value": "--competing-value",
    "n_topics": "--topics",
    "n_steps": "--steps",
    "n_jobs": "--jobs",
    "random_state": "--seed",
    "adjust_for": "--adjust-for",
    "prevalence_by": "--prevalence-by",
    "content_by": "--content-by",
    "seed_words": "--seed-word",
    "eta": "--eta",
    "words='counts'": "--counts",
    "words='table'": "columns read without --counts or --log",
    "`bins`": "--bins",
    "exclude it": "leave it out with --exclude",
    "Exclude it": "Leave it out with --exclude",
    "subtract the start date from the end date": "give its two dates as --start and --end",
    "X is taken as": "these are",
    " `predict` still gives their risks.": "",
    ", or lower min_subjects": "",
    " a lower learning rate if you gave an optimizer,": "",
}
# Parameters that are also words, and are replaced only where the sentence points at them.
_WORDS = {
    "features": "--feature",
    "topics": "--topic-model",
    **{
        name: f"--{name}"
        for name in [
            "exclude",
            "bins",
            "categorical",
            "text",
            "strata",
            "penalty",
            "alpha",
            "selection",
            "survival",
            "guide",
            "device",
            "entry",
            "separator",
            "decimal",
        ]
    },
}
_WORD = "|".join(_WORDS)
_PARTS = re.compile(
    r"(?:encoding|separator|decimal|sheet|day_first)=[^()]*\((?P<given>--[\w/-]+)\)"
    rf"|(?P<name>{'|'.join(re.escape(name) for name in _NAMES if name[0] in ' ,')}"
    rf"|(?<![\w/.-])(?:{'|'.join(map(re.escape, _NAMES))})(?![\w/-]|\.\w))"
    rf"|(?P<setting>{_WORD})='(?P<value>\w+)'"
    rf"|(?P<word>^(?:{_WORD})(?=:| must| names| applies| for '| ')"
    rf"|(?:(?<=\bin )|(?<=\buse )|(?<=\bboth )|(?<=\band )|(?<=eta or ))"
    rf"(?:{_WORD})(?=[;,.]|$| and | to keep))"
    # What is in quotes is the user's own, and is passed over.
    r"""|(?<!\w)(?:'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*")"""
)


def flag(option: str) -> str:
    """The flag that sets an option."""
    return _NAMES.get(option) or _WORDS.get(option) or f"--{option}"


def with_flags(message: str) -> str:
    """The message as it should read on the command line."""
    return _PARTS.sub(_reword, message)


def _reword(match: re.Match[str]) -> str:
    if match["name"]:
        return _NAMES[match["name"]]
    if match["setting"]:
        return f"{_WORDS[match['setting']]} {match['value']}"
    if match["word"]:
        return _WORDS[match["word"]]
    return match["given"] or match[0]
