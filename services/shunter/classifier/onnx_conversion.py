"""This module converts a BERT or MPNet model's safetensors to an int8 ONNX graph, without torch.

The graph reads one text at a time, so it needs no padding and no attention mask. It uses
onnxruntime's fused operators, because on a short text the number of nodes is a large part of the
cost.
"""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import TensorProto, helper, numpy_helper
from safetensors import safe_open

from shunter.classifier.tokenizer import MAX_TOKENS

_FUSED = "com.microsoft"
_INNER_DEPTH = 5 / 6  # the tenth layer of twelve
_SUPPORTED = {"hidden_act": "gelu", "position_embedding_type": "absolute"}
# What each architecture calls its attention's query, key, value, output and normalisation.
_ATTENTION = {
    "bert": ("self.query", "self.key", "self.value", "output.dense", "output.LayerNorm"),
    "mpnet": ("attn.q", "attn.k", "attn.v", "attn.o", "LayerNorm"),
}
# MPNet's own constants, which its configuration does not hold.
_FIRST_POSITION = 2
_FARTHEST = 128


def convert(weights: Path, config: Mapping[str, Any], target: Path) -> None:
    """Write the graph to `target`, and its weights to a file beside it."""
    if config.get("model_type", "bert") not in _ATTENTION:
        raise ValueError(
            f"only a model with model_type {' or '.join(map(repr, _ATTENTION))} can be converted, "
            f"and this one has {config['model_type']!r}"
        )
    for key, expected in _SUPPORTED.items():
        if config.get(key, expected) != expected:
            raise ValueError(
                f"only a model with {key} {expected!r} can be converted, "
                f"and this one has {config[key]!r}"
            )
    with safe_open(weights, framework="numpy") as tensors:
        graph = _Graph(tensors, config)
        states = [graph.embed("input_ids")]
        bias = graph.attention_bias("input_ids")
        for layer in range(config["num_hidden_layers"]):
            states.append(graph.layer(states[-1], f"encoder.layer.{layer}", bias))
        graph.output(states[-1], "last_hidden_state")
        graph.output(states[round(config["num_hidden_layers"] * _INNER_DEPTH)], "inner_state")
    ids = helper.make_tensor_value_info("input_ids", TensorProto.INT64, [1, "tokens"])
    model = helper.make_model(
        helper.make_graph(graph.nodes, "encoder", [ids], graph.outputs, graph.constants),
        opset_imports=[helper.make_opsetid("", 17), helper.make_opsetid(_FUSED, 1)],
        ir_version=8,  # onnx's default can be newer than the installed onnxruntime reads
    )
    # onnxruntime maps a separate weights file, so words that nobody uses take no memory.
    onnx.save_model(model, target, save_as_external_data=True, location=f"{target.name}.data")


def _quantise(
    matrix: NDArray[np.float32], limit: int
) -> tuple[NDArray[np.int8], NDArray[np.float32]]:
    """Return each row as integers within the limit, and the scales that restore the rows."""
    scales = np.maximum(np.abs(matrix).max(axis=1).astype(np.float32), 1e-12) / limit
    return np.rint(matrix / scales[:, None]).astype(np.int8), scales


def _distance_buckets(count: int) -> NDArray[np.intp]:
    """Return MPNet's bucket for each pair of positions, in a text as long as the encoder reads.

    Half of the buckets are for each direction. Near distances have one each, and far ones share
    theirs on a logarithmic scale.
    """
    side, near = count // 2, count // 4
    ahead = np.arange(MAX_TOKENS) - np.arange(MAX_TOKENS)[:, None]
    distance = np.abs(ahead)
    scale = np.log2(np.maximum(distance, near) / near) / np.log2(_FARTHEST / near)
    far = np.minimum(near + (scale * (side - near)).astype(np.intp), side - 1)
    return np.asarray(np.where(distance < near, distance, far) + side * (ahead > 0))


class _Graph:
    """Collects nodes and constants. A method takes and returns the names of values."""

    def __init__(self, tensors: Any, config: Mapping[str, Any]) -> None:
        self.nodes: list[onnx.NodeProto] = []
        self.constants: list[TensorProto] = []
        self.outputs: list[onnx.ValueInfoProto] = []
        self._tensors = tensors
        self._heads = int(config["num_attention_heads"])
        self._epsilon = float(config.get("layer_norm_eps", 1e-12))
        self._kind = str(config.get("model_type", "bert"))
        # A model saved with a task head keeps the encoder under a prefix, such as "bert.".
        names, prefix = tensors.keys(), f"{self._kind}."
        self._prefix = prefix if any(name.startswith(prefix) for name in names) else ""

    def embed(self, ids: str) -> str:
        # Read the word table in blocks. It takes hundreds of megabytes, which a container may not
        # have.
        source = self._tensors.get_slice(f"{self._prefix}embeddings.word_embeddings.weight")
        size = source.get_shape()[0]
        blocks = [_quantise(source[i : min(i + 8192, size)], 127) for i in range(0, size, 8192)]
        table, scales = (np.concatenate(part) for part in zip(*blocks, strict=True))
        rows = self._node("Cast", self._node("Gather", table, ids), to=TensorProto.FLOAT)
        words = self._node("Mul", rows, self._node("Gather", scales[:, None], ids))
        positions = self._read("embeddings.position_embeddings.weight")
        if self._kind == "mpnet":
            positions = positions[_FIRST_POSITION:]
        else:
            # A single text is all of token type 0, so that vector is folded into the positions.
            positions += self._read("embeddings.token_type_embeddings.weight")[0]
        zero, one = np.array([[0], [1]], np.int64)
        length = self._node("Shape", ids, start=1)
        used = self._node("Slice", positions[None], zero, length, one)
        return self._add_and_normalise(words, used, "embeddings.LayerNorm")

    def attention_bias(self, ids: str) -> list[str]:
        """Return the further inputs of every layer's attention.

        MPNet adds a learnt bias for the distance between two tokens. BERT adds nothing.
        """
        if self._kind != "mpnet":
            return []
        learnt = self._read("encoder.relative_attention_bias.weight")
        table = learnt[_distance_buckets(len(learnt))].transpose(2, 0, 1)[None]
        length = self._node("Shape", ids, start=1)
        ends = self._node("Concat", length, length, axis=0)
        starts, axes = np.array([[0, 0], [2, 3]], np.int64)
        return ["", "", self._node("Slice", table, starts, ends, axes)]

    def layer(self, states: str, name: str, bias: list[str]) -> str:
        *parts, output, norm = (f"{name}.attention.{part}" for part in _ATTENTION[self._kind])
        projected = [self._dense(states, part) for part in parts]
        attended = self._node(
            "MultiHeadAttention", *projected, *bias, domain=_FUSED, num_heads=self._heads
        )
        states = self._add_and_normalise(self._dense(attended, output), states, norm)
        wide = self._node("Gelu", self._dense(states, f"{name}.intermediate.dense"), domain=_FUSED)
        narrow = self._dense(wide, f"{name}.output.dense")
        return self._add_and_normalise(narrow, states, f"{name}.output.LayerNorm")

    def output(self, states: str, name: str) -> None:
        self.nodes.append(helper.make_node("Identity", [states], [name]))
        shape = (1, "tokens", None)
        self.outputs.append(helper.make_tensor_value_info(name, TensorProto.FLOAT, shape))

    def _dense(self, states: str, name: str) -> str:
        # Use seven bits. With eight, x86 processors without VNNI overflow their 16-bit sums.
        weights, scales = _quantise(self._read(f"{name}.weight"), 63)
        bias = self._read(f"{name}.bias")
        if self._kind != "mpnet":
            return self._node(
                "DynamicQuantizeMatMul", states, weights.T, scales, "", bias, domain=_FUSED
            )
        # A few of MPNet's tokens have huge values. On one scale with them, the others would be
        # rounded away: the vector's cosine with the float model's would be 0.91, and not 0.996.
        largest = self._node("ReduceMax", self._node("Abs", states), axes=[-1])
        level = self._node("Div", states, largest)
        product = self._node("DynamicQuantizeMatMul", level, weights.T, scales, domain=_FUSED)
        return self._node("Add", self._node("Mul", product, largest), bias)

    def _add_and_normalise(self, states: str, skipped: str, name: str) -> str:
        added = self._node("Add", states, skipped)
        scale, bias = self._read(f"{name}.weight"), self._read(f"{name}.bias")
        return self._node("LayerNormalization", added, scale, bias, epsilon=self._epsilon)

    def _read(self, name: str) -> NDArray[np.float32]:
        return np.array(self._tensors.get_tensor(self._prefix + name), np.float32)

    def _node(self, operator: str, *inputs: Any, **attributes: Any) -> str:
        names = [value if isinstance(value, str) else self._constant(value) for value in inputs]
        output = f"{operator}_{len(self.nodes)}"
        self.nodes.append(helper.make_node(operator, names, [output], **attributes))
        return output

    def _constant(self, value: NDArray[Any]) -> str:
        name = f"constant_{len(self.constants)}"
        self.constants.append(numpy_helper.from_array(value, name))
        return name
