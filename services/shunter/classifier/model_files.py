"""This module finds an encoder's files, in a folder or on the Hugging Face hub.

It downloads them once, and converts the weights to an ONNX graph if the model publishes none that
suits. On a terminal, the hub's client draws a progress bar for each download.
"""

import hashlib
import json
import logging
import re
import shutil
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from filelock import FileLock
from huggingface_hub import HfApi, cached_assets_path, hf_hub_download, try_to_load_from_cache
from huggingface_hub.errors import HfHubHTTPError

from shunter.classifier.recipes import REVISIONS, prefix_for

log = logging.getLogger(__name__)

_TOKENIZER = "tokenizer.json"
_SETTINGS = (
    "config.json",
    "sentence_bert_config.json",
    "config_sentence_transformers.json",
    "1_Pooling/config.json",
)
# In order of preference. Int8 files that are named for one processor are left alone.
_INT8 = ("onnx/model_quantized.onnx", "model_quantized.onnx")
_WEIGHTS = (*_INT8, "onnx/model.onnx", "model.onnx", "model.safetensors")
_CONVERTIBLE = (("bert", "gelu"), ("mpnet", "gelu"))
_HUB_NAME = re.compile(r"(\w[\w.-]*(?:/[\w.-]+)?)(?:@(\w[\w.-]*(?:/\w[\w.-]*)*))?")
_HUB_SECONDS = 5
# sentence-transformers saves either `pooling_mode`, or a flag for each mode with these endings.
_POOLING_FLAGS = {
    "cls_token": "cls",
    "max_tokens": "max",
    "mean_tokens": "mean",
    "mean_sqrt_len_tokens": "mean_sqrt_len_tokens",
    "weightedmean_tokens": "weightedmean",
}
# Raise this with any change to the converted graph: it names the cached copy.
_CONVERSION = 2


@dataclass(frozen=True)
class ModelFiles:
    graph: Path
    tokenizer: Path
    settings: dict[str, Any]  # the model's, the sentence model's and the pooling's, merged
    fingerprint: str
    pooling: str
    """How the tokens' vectors become one, such as `mean`. Several modes are joined with `+`."""
    prefix: str
    """What the model expects before every text."""


def find_model(name: str) -> ModelFiles:
    """Return the files of the model that has this hub name, or is in this folder.

    A hub name may end in `@` and a commit, a tag or a branch.

    The first call for a model may block for minutes. Later ones make no network call.
    """
    folder = Path(name).expanduser()
    if not folder.is_dir():
        if not (on_hub := _HUB_NAME.fullmatch(name)):
            raise FileNotFoundError("there is no such folder, and it is not a hub name")
        folder = _from_hub(on_hub[1], on_hub[2])
    settings = _settings([folder / file for file in _SETTINGS if (folder / file).is_file()])
    weights = folder / _choose_weights(lambda file: (folder / file).is_file(), settings)
    tokenizer = folder / _TOKENIZER
    sources = [weights, *sorted(weights.parent.glob(f"{weights.name}?data")), tokenizer]
    fingerprint = hashlib.sha256("".join(map(_digest, sources)).encode()).hexdigest()[:12]
    if weights.suffix != ".onnx":
        weights = _converted(name, weights, settings, fingerprint)
    pooling = _pooling(settings)
    # Cached vectors and calibrations are tied to the fingerprint, and pooling changes the vectors.
    # The two plain cases add nothing, so that the calibrations which users have for them hold.
    if pooling != ("cls" if settings.get("pooling_mode_cls_token") else "mean"):
        fingerprint = hashlib.sha256(f"{fingerprint}{pooling}".encode()).hexdigest()[:12]
    if prefix := prefix_for(name, settings):
        fingerprint = hashlib.sha256(f"{fingerprint}{prefix}".encode()).hexdigest()[:12]
    return ModelFiles(weights, tokenizer, settings, fingerprint, pooling, prefix)


def _from_hub(name: str, revision: str | None) -> Path:
    if revision or name not in REVISIONS:
        return _cached(name, revision) or _download(name, revision)
    # A copy of the main branch comes first, since calibrations may be tied to its weights.
    if folder := _cached(name, None) or _cached(name, REVISIONS[name]):
        return folder
    try:
        return _download(name, REVISIONS[name])
    except HfHubHTTPError as error:
        # A mirror may hold only the latest commit.
        if error.response is None or error.response.status_code not in (403, 404):
            raise
        log.warning("The hub lacks %s@%s, so its main branch is used.", name, REVISIONS[name])
        return _download(name, None)


def _pooling(settings: dict[str, Any]) -> str:
    prefix = "pooling_mode_"
    flags = [
        key.removeprefix(prefix) for key in settings if key.startswith(prefix) and settings[key]
    ]
    modes = settings.get("pooling_mode") or [_POOLING_FLAGS.get(flag, flag) for flag in flags]
    return "+".join(map(str, modes if isinstance(modes, list) else [modes])) or "mean"


def _settings(files: list[Path]) -> dict[str, Any]:
    return {key: value for file in files for key, value in json.loads(file.read_bytes()).items()}


def _choose_weights(has: Callable[[str], bool], settings: dict[str, Any]) -> str:
    # A model that we convert to int8 is a quarter the size of its published float graph.
    architecture = settings.get("model_type"), settings.get("hidden_act", "gelu")
    convertible = ["model.safetensors"] if architecture in _CONVERTIBLE else []
    weights = next(filter(has, [*_INT8, *convertible, *_WEIGHTS]), None)
    if weights is None or not has(_TOKENIZER):
        raise FileNotFoundError(f"it needs {_TOKENIZER} and one of {', '.join(_WEIGHTS)}")
    return weights


def _cached(name: str, revision: str | None) -> Path | None:
    tokenizer = try_to_load_from_cache(name, _TOKENIZER, revision=revision)
    if not isinstance(tokenizer, str):
        return None
    folder = Path(tokenizer).parent
    return folder if any((folder / file).is_file() for file in _WEIGHTS) else None


def _download(name: str, revision: str | None) -> Path:
    # The file list comes first: asking for a missing file can fail just as being offline does.
    about = HfApi().model_info(name, revision=revision, timeout=_HUB_SECONDS)
    listed = {file.rfilename for file in about.siblings or ()}
    fetch = partial(hf_hub_download, name, revision=revision)
    log.info("Downloading the encoder %s@%s. This happens once.", name, about.sha)
    settings = _settings([Path(fetch(f)) for f in _SETTINGS if f in listed])
    weights = _choose_weights(listed.__contains__, settings)
    # The weights come last, so a download that was cut short is never taken for a whole one.
    for file in (_TOKENIZER, f"{weights}_data", f"{weights}.data", weights):
        if file in listed:
            path = Path(fetch(file))
    return path.parents[weights.count("/")]


def _digest(path: Path) -> str:
    stored = path.resolve()
    # The hub's cache names a large file by its SHA-256, which saves reading it at every start.
    if stored.parent.name == "blobs" and re.fullmatch(r"[0-9a-f]{64}", stored.name):
        return stored.name
    with stored.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _converted(name: str, weights: Path, settings: dict[str, Any], fingerprint: str) -> Path:
    cache = cached_assets_path("shunter", "encoders", fingerprint)
    graph = cache / f"int8-v{_CONVERSION}" / "model.onnx"
    if graph.is_file():
        return graph
    with FileLock(cache / "lock"):
        if not graph.is_file():  # else another process converted it while this one waited
            # onnx is slow to import, and is needed only this once.
            from shunter.classifier.onnx_conversion import convert

            log.info("Converting the encoder %s to int8 ONNX. This happens once.", name)
            unfinished = cache / "unfinished"
            for leftover in (unfinished, graph.parent):
                shutil.rmtree(leftover, ignore_errors=True)
            unfinished.mkdir()
            convert(weights, settings, unfinished / graph.name)
            unfinished.rename(graph.parent)
    return graph
