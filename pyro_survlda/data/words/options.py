"""The options that say which columns make words, and how."""

from collections.abc import Collection, Hashable, Mapping
from typing import Any

from pyro_survlda.data.labels import as_list, quote, require_columns
from pyro_survlda.errors import InputError, Option

_CLASHES = [
    ("features", "exclude"),
    ("keep", "exclude"),
    ("text", "exclude"),
    ("bins", "categorical"),
    ("bins", "text"),
    ("categorical", "text"),
]


class WordOptions:
    """Those parameters of `SurvLDA`, with columns as lists. Any others are ignored."""

    def __init__(self, options: Mapping[str, Any]) -> None:
        words, features, bins = (options.get(name) for name in ("words", "features", "bins"))
        if options.get("words", "table") not in ("table", "bag", "counts"):
            raise InputError(
                Option("words"), f" must be 'table', 'bag' or 'counts'; got {words!r}."
            )
        if not isinstance(bins, Mapping | None):
            raise InputError(Option("bins"), f" must be like {{'age': [50, 70]}}; got {bins!r}.")
        self.are_counts, self.is_bag = words == "counts", words == "bag"
        self.features = None if features is None else as_list(features)
        self.bins = dict(bins or {})
        self.exclude, self.keep, self.categorical, self.text = (
            as_list(options.get(name)) for name in ("exclude", "keep", "categorical", "text")
        )
        self.wanted = {*self.keep, *(self.features or [])}  # used even if they look like leaks
        self.vectorizer = options.get("vectorizer")

    def check(self, labels: list[Hashable], reserved: Collection[Hashable], counts: bool) -> None:
        """Refuse a column that is absent or has two uses, and options that would be ignored."""
        named = {o: list(getattr(self, o) or []) for clash in _CLASHES for o in clash}
        named["categorical"] = [label for label in self.categorical if label not in reserved]
        for option, wanted in named.items():
            require_columns(wanted, labels, Option(option))
        for a, b in _CLASHES:
            if both := set(named[a]) & set(named[b]):
                clash = Option(a), " and ", Option(b)
                raise InputError(
                    f"Column {quote(both)} is named for both ", *clash, "; choose one."
                )
        named["vectorizer"] = [] if self.vectorizer is None else [None]
        for option in ("bins", "categorical", "text", "vectorizer"):
            if counts and named[option]:
                raise InputError(Option(option), " does not apply to counts; remove it.")
            if taken := [label for label in named[option] if label in reserved]:
                raise InputError(Option(option), f" names {quote(taken)}, which has another use.")
