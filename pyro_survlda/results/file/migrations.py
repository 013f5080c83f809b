"""Bringing the content of an older model file up to the present layout, a version at a time."""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch

Content = dict[str, Any]


def _from_version_1(content: Content) -> None:
    result = content["result"]
    setting, guide = result.pop("setting"), result["guide"]
    result |= {"eta": setting["eta"], "penalty": setting["penalty"]}
    result["time_unit"] = result["landmark"] = result["risk_error"] = None
    n_topics, n_words = result["figures"]["share_rest"].shape
    for key in "typical_weights", "within_covariance":
        result["figures"][key] = np.full((n_topics, n_topics), np.nan)
    result["figures"]["share_all"] = np.full(n_words, np.nan)
    result["inputs"]["words"]["is_bag"] = True
    if content["parameters"].get("words") == "table":
        content["parameters"]["words"] = "bag"
    guide["layout"] |= {"word_columns": None, "word_is_range": None}
    guide["word_weights"] = result["direct"] = None
    guide["layout"]["has_classes"] = content["parameters"]["direct"] = False
    result |= {"topic_survival": result["survival"], "topic_share": 1.0}
    result["cv_error"] = result["cv_results"].query("chosen")["concordance_se"].item()
    result["stability"]["overlap"] = torch.ones_like(result["stability"]["similarity"])
    guide["input"] = guide.pop("reader")
    guide["input"]["has_words"] = guide["input"].pop("worded")[None]
    guide["layout"]["follow_up_ends"] = None
    result["competing"], result["inputs"]["censored_values"] = [], []
    spec = result["inputs"]["spec"]
    for role, key in {
        "time": "duration",
        "event": "event",
        "entry": "entry",
        "weight": "weights",
    }.items():
        label = spec.pop(f"{key}_col")
        spec[role] = [] if label is None else [label]
    spec["cluster"] = []
    guide["layout"]["time_step"] = 0.0
    _keep_priors_of_version_1(content["components"])


def _keep_priors_of_version_1(components: Content) -> None:
    for part in components.values():
        part["priors"] = {}
    survival = components["survival"]
    scales = {"beta_prior": 5.0, "adjustment_prior": 5.0}
    if "ranking" in survival["settings"]:  # DeepHit, or a subclass
        scales["competing_prior"] = 2.0
        survival["settings"]["effects_change"] = False
    elif "ties" not in survival["settings"]:
        scales |= {"baseline_prior": 10.0, "log_scale_prior": 2.0}
    survival["priors"] = {name: {"scale": scale} for name, scale in scales.items()}


# By the version that each starts from. Each changes the content in place.
_MIGRATIONS: dict[int, Callable[[Content], None]] = {1: _from_version_1}
VERSION = len(_MIGRATIONS) + 1


def migrated(content: Content, version: int) -> Content:
    for start in range(version, VERSION):
        _MIGRATIONS[start](content)
    return content
