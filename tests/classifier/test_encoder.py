import json
import math
import os
import shutil
import socket
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from safetensors.numpy import load_file, save_file
from tokenizers import Tokenizer

from shunter.classifier.encoder import Encoder, EncoderUnavailable, load_encoder
from shunter.classifier.model_files import find_model
from shunter.classifier.onnx_conversion import convert
from shunter.classifier.recipes import REVISIONS
from shunter.classifier.tokenizer import load_tokenizer
from tests.classifier.desk import DEFAULT_ENCODER

WORDS = ["[UNK]", "where", "is", "my", "parcel"]
CONFIG = {"model_type": "bert", "num_hidden_layers": 1, "num_attention_heads": 2}
LOAD = """
import logging, sys
from shunter.classifier.encoder import load_encoder
logging.basicConfig(level="INFO")
print(load_encoder(sys.argv[1]).fingerprint)
"""


@pytest.fixture
def tiny(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> Path:
    """A folder with a one-layer BERT of random weights, converted into a cache of its own."""
    monkeypatch.setattr("shunter.classifier.model_files.cached_assets_path", lambda *_: tmp_path)
    folder = tmp_path / "tiny"
    folder.mkdir()
    shapes = {
        f"embeddings.{kind}_embeddings.weight": (rows, 16)
        for kind, rows in [("word", len(WORDS)), ("position", 128), ("token_type", 2)]
    }
    layer = "encoder.layer.0"
    for name in ("embeddings", f"{layer}.attention.output", f"{layer}.output"):
        shapes |= {f"{name}.LayerNorm.weight": (16,), f"{name}.LayerNorm.bias": (16,)}
    for name in ("self.query", "self.key", "self.value", "output.dense"):
        shapes |= {f"{layer}.attention.{name}.weight": (16, 16)}
        shapes |= {f"{layer}.attention.{name}.bias": (16,)}
    for name, shape in [("intermediate", (32, 16)), ("output", (16, 32))]:
        shapes |= {f"{layer}.{name}.dense.weight": shape, f"{layer}.{name}.dense.bias": shape[:1]}
    random = np.random.default_rng(0)
    tensors = {name: random.normal(0, 0.5, s).astype(np.float32) for name, s in shapes.items()}
    save_file(tensors, folder / "model.safetensors")
    (folder / "config.json").write_text(json.dumps(CONFIG))
    vocabulary = {word: i for i, word in enumerate(WORDS)}
    tokenizer = {
        "version": "1.0",
        "added_tokens": [],
        "pre_tokenizer": {"type": "Whitespace"},
        "model": {"type": "WordLevel", "vocab": vocabulary, "unk_token": "[UNK]"},
        "post_processor": {"type": "BertProcessing", "sep": ["[UNK]", 0], "cls": ["[UNK]", 0]},
    }
    (folder / "tokenizer.json").write_text(json.dumps(tokenizer))
    return folder


def forward(weights: dict[str, np.ndarray], ids: list[int]) -> np.ndarray:
    """The tiny model in plain numpy."""

    def dense(x, name):
        name = f"encoder.layer.0.{name}"
        return x @ weights[f"{name}.weight"].T + weights[f"{name}.bias"]

    def norm(x, name):
        x = (x - x.mean(axis=1, keepdims=True)) / x.std(axis=1, keepdims=True)
        return x * weights[f"{name}.LayerNorm.weight"] + weights[f"{name}.LayerNorm.bias"]

    word, position, token_type = (
        weights[f"embeddings.{kind}_embeddings.weight"]
        for kind in ("word", "position", "token_type")
    )
    x = norm(word[ids] + position[: len(ids)] + token_type[0], "embeddings")
    query, key, value = (
        dense(x, f"attention.self.{part}").reshape(-1, 2, 8).transpose(1, 0, 2)
        for part in ("query", "key", "value")
    )
    attention = np.exp(query @ key.transpose(0, 2, 1) / math.sqrt(8))
    mixed = np.hstack(list(attention / attention.sum(axis=2, keepdims=True) @ value))
    x = norm(x + dense(mixed, "attention.output.dense"), "encoder.layer.0.attention.output")
    wide = dense(x, "intermediate.dense")
    wide = wide * (1 + np.vectorize(math.erf)(wide / math.sqrt(2))) / 2
    return norm(x + dense(wide, "output.dense"), "encoder.layer.0.output")


def test_the_default_model_gives_the_cosines_that_transformers_gives(encoder: Encoder):
    parcel = encoder.encode("where is my parcel")
    assert (parcel.shape, parcel.dtype) == ((384,), np.float32)
    assert parcel @ parcel == pytest.approx(1, abs=1e-5)
    others = ["我的快递到哪了", "my package hasn't turned up", "what's the weather"]
    cosines = [parcel @ encoder.encode(text) for text in others]
    assert cosines == pytest.approx([0.790, 0.295, 0.039], abs=0.04)


def test_the_dictionary_tokeniser_agrees_with_the_library(default_encoder):
    path = find_model(default_encoder).tokenizer
    library = Tokenizer.from_file(str(path))
    library = library.compile() if hasattr(library, "compile") else library
    ours = load_tokenizer(path, 128)
    texts = [
        "",
        "Hasn't it  shipped?",
        "我要退款，订单O1001",
        "ＡＢ　ﬁ é",
        "a🫠🫠b 😀",
        "สวัสดี 안녕",
    ]
    for text in [*texts, "unbelievably " * 100]:
        assert ours(text) == list(library.encode(text).ids)


def test_a_converted_model_agrees_with_a_plain_forward_pass(tiny: Path):
    expected = forward(load_file(tiny / "model.safetensors"), [0, 1, 2, 3, 4, 0]).mean(axis=0)
    actual = load_encoder(str(tiny)).encode("where is my parcel")
    assert actual == pytest.approx(expected / np.linalg.norm(expected), abs=0.01)


def pooling(folder: Path, settings: dict) -> str:
    (folder / "1_Pooling").mkdir(exist_ok=True)
    (folder / "1_Pooling/config.json").write_text(json.dumps(settings))
    return str(folder)


@pytest.mark.parametrize(
    ("settings", "mode"),
    [
        ({"pooling_mode_cls_token": True, "pooling_mode_mean_tokens": False}, "cls"),
        ({"pooling_mode": "cls"}, "cls"),
        ({"pooling_mode": ["max"]}, "max"),
        ({"pooling_mode_max_tokens": True}, "max"),
        ({"pooling_mode": "mean", "pooling_mode_cls_token": True}, "mean"),
        ({"pooling_mode_mean_sqrt_len_tokens": True}, "mean"),
    ],
)
def test_a_model_is_pooled_as_it_says(tiny: Path, settings: dict, mode: str):
    states = forward(load_file(tiny / "model.safetensors"), [0, 3, 4, 0])
    expected = {"cls": states[0], "max": states.max(axis=0), "mean": states.mean(axis=0)}[mode]
    actual = load_encoder(pooling(tiny, settings)).encode("my parcel")
    assert actual == pytest.approx(expected / np.linalg.norm(expected), abs=0.02)


@pytest.mark.parametrize(
    ("settings", "named"),
    [
        ({"pooling_mode": "weightedmean"}, "weightedmean"),
        ({"pooling_mode_lasttoken": True}, "lasttoken"),
        ({"pooling_mode": ["cls", "mean"]}, r"cls\+mean"),
        ({"pooling_mode_cls_token": True, "pooling_mode_mean_tokens": True}, r"cls\+mean"),
    ],
)
def test_any_other_pooling_is_refused(tiny: Path, settings: dict, named: str):
    with pytest.raises(EncoderUnavailable, match=f"its pooling is {named},"):
        load_encoder(pooling(tiny, settings))


def test_vectors_that_were_pooled_by_the_mean_are_not_taken_for_another_pooling(tiny: Path):
    plain = load_encoder(str(tiny)).fingerprint
    assert load_encoder(pooling(tiny, {"pooling_mode": "mean"})).fingerprint == plain
    assert load_encoder(pooling(tiny, {"pooling_mode": "cls"})).fingerprint != plain


def test_a_revision_in_the_name_chooses_the_weights(tiny: Path, tmp_path: Path, monkeypatch):
    """The folders are laid out as the hub's client caches two commits of one model."""
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path / "hub"))
    model, old, new = tmp_path / "hub/models--acme--tiny", "a" * 40, "b" * 40
    (model / "refs").mkdir(parents=True)
    for ref, commit in (("v1.0", old), ("main", new)):
        shutil.copytree(tiny, model / "snapshots" / commit)
        (model / "refs" / ref).write_text(commit)
    for name, commit in (("", new), (f"@{old}", old), ("@v1.0", old)):
        assert find_model(f"acme/tiny{name}").tokenizer.parent.name == commit
    for name in ("acme/tiny@", "acme/tiny@../main"):
        with pytest.raises(EncoderUnavailable, match="not a hub name"):
            load_encoder(name)


def test_a_known_model_is_taken_at_its_pinned_commit(tiny: Path, tmp_path: Path, monkeypatch):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path / "hub"))
    monkeypatch.setitem(REVISIONS, "acme/tiny", "a" * 40)
    model = tmp_path / "hub/models--acme--tiny"
    for commit in ("a" * 40, "b" * 40):
        shutil.copytree(tiny, model / "snapshots" / commit)
    assert find_model("acme/tiny").tokenizer.parent.name == "a" * 40
    (model / "refs").mkdir()
    (model / "refs/main").write_text("b" * 40)
    assert find_model("acme/tiny").tokenizer.parent.name == "b" * 40, "an earlier copy is kept"


def test_a_model_gets_the_prefix_that_it_was_trained_with(tiny: Path):
    plain = load_encoder(str(tiny))
    family = load_encoder(str(shutil.copytree(tiny, tiny.with_name("e5-small-v2"))))
    assert (family.encode("parcel") == plain.encode("query: parcel")).all()
    prompts = {"prompts": {"ask": "where is ", "other": "my "}, "default_prompt_name": "ask"}
    (tiny / "config_sentence_transformers.json").write_text(json.dumps(prompts))
    prompted = load_encoder(str(tiny))
    assert (prompted.encode("parcel") == plain.encode("where is parcel")).all()
    assert len({plain.fingerprint, family.fingerprint, prompted.fingerprint}) == 3


def test_int8_onnx_is_taken_before_safetensors_and_those_before_float_onnx(tiny: Path):
    (tiny / "model.onnx").write_text("never read")
    assert load_encoder(str(tiny)).encode("my parcel").shape == (16,)
    convert(tiny / "model.safetensors", CONFIG, tiny / "model_quantized.onnx")
    (tiny / "model.safetensors").write_text("never read")
    assert load_encoder(str(tiny)).encode("my parcel").shape == (16,)


def test_the_fingerprint_follows_the_files_and_not_their_place(tiny: Path):
    copy = Path(shutil.copytree(tiny, tiny.with_name("copy")))
    original = load_encoder(str(tiny)).fingerprint
    assert load_encoder(str(copy)).fingerprint == original
    tensors = load_file(tiny / "model.safetensors")
    save_file({name: -tensor for name, tensor in tensors.items()}, copy / "model.safetensors")
    assert load_encoder(str(copy)).fingerprint != original


def test_processes_that_start_together_convert_once(tiny: Path, tmp_path: Path):
    starts = [
        subprocess.Popen(
            [sys.executable, "-c", LOAD, tiny],
            env=os.environ | {"HF_ASSETS_CACHE": str(tmp_path / "cache")},
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
        )
        for _ in range(3)
    ]
    outputs, logs = zip(*(start.communicate() for start in starts), strict=True)
    assert set(outputs) == {load_encoder(str(tiny)).fingerprint + "\n"}
    assert "".join(logs).count("Converting the encoder") == 1


def test_a_conversion_that_was_killed_is_done_again(tiny: Path, tmp_path: Path):
    (tmp_path / "unfinished").mkdir()
    (tmp_path / "unfinished/model.onnx.data").write_text("half")
    assert load_encoder(str(tiny)).encode("my parcel").shape == (16,)


def test_an_unusable_folder_says_why(tiny: Path):
    (tiny / "config.json").write_text(json.dumps(CONFIG | {"model_type": "t5"}))
    with pytest.raises(EncoderUnavailable, match=r"tiny.*model_type 'bert'.*'t5'"):
        load_encoder(str(tiny))
    (tiny / "tokenizer.json").unlink()
    with pytest.raises(EncoderUnavailable, match=r"needs tokenizer\.json"):
        load_encoder(str(tiny))
    with pytest.raises(EncoderUnavailable, match="no such folder"):
        load_encoder(str(tiny / "missing"))


def test_no_network_and_no_cache_names_the_model_and_the_fix(tmp_path: Path):
    with socket.socket() as closed:  # bound, so nothing else can have the port, but not listening
        closed.bind(("127.0.0.1", 0))
        settings = {
            "HF_ENDPOINT": f"http://127.0.0.1:{closed.getsockname()[1]}",
            "HF_HUB_CACHE": str(tmp_path),
            "no_proxy": "127.0.0.1",
        }
        result = subprocess.run(
            [sys.executable, "-c", LOAD, DEFAULT_ENCODER],
            env=os.environ | settings,
            capture_output=True,
            text=True,
        )
    message = result.stderr.splitlines()[-1]
    assert f"EncoderUnavailable: The encoder {DEFAULT_ENCODER!r}" in message
    assert "set policy.encoder" in message
    assert "HF_ENDPOINT" in message
    assert result.stdout == ""
