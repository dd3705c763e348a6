"""This module says how a model wants to be used, where its own files do not say or can change."""

import re
from collections.abc import Mapping
from typing import Any

# A model's main branch can move. These are the commits with which the manual's figures were
# measured, and a name with no revision of its own is downloaded at them.
REVISIONS = {
    "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2": (
        "e8f8c211226b894fcb81acc59f3b34ba3efd5f42"
    ),
    "sentence-transformers/all-mpnet-base-v2": "e8c3b32edf5434bc2275fc9bab85f82640a19130",
    "intfloat/e5-small-v2": "ffb93f3bd4047442299a41ebb6fa998a38507c52",
}
# The E5 models were trained with this prefix, and only their model cards say so.
_E5 = re.compile(r"(?:multilingual-)?e5-(?:small|base|large)(?:-v2)?")
_E5_PREFIX = "query: "


def prefix_for(name: str, settings: Mapping[str, Any]) -> str:
    """Return what the model expects before every text.

    That is its default prompt, as sentence-transformers saves it, or else the one of its family.
    """
    if prompt := (settings.get("prompts") or {}).get(settings.get("default_prompt_name")):
        return str(prompt)
    model = name.partition("@")[0].rstrip("/").rpartition("/")[2]
    return _E5_PREFIX if _E5.fullmatch(model) else ""
