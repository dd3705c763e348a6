"""The sentence encoder: a text in, a unit vector out, on one onnxruntime thread."""

import numpy as np
import onnxruntime
from numpy.typing import NDArray

from .tokens import load_tokeniser
from .vectors import EncoderUnavailable
from .weights import ModelFiles, find_model

_MAX_TOKENS = 128
_MAX_CHARACTERS = 16 * _MAX_TOKENS  # enough to fill the tokens; it bounds the tokeniser's work


class Encoder:
    """Safe to share between threads. Replicas with equal fingerprints have the same model."""

    def __init__(self, files: ModelFiles) -> None:
        self.fingerprint = files.fingerprint
        limit = min(files.settings.get("max_seq_length") or _MAX_TOKENS, _MAX_TOKENS)
        self._tokenise = load_tokeniser(files.tokenizer, limit)
        self._first_token_only = bool(files.settings.get("pooling_mode_cls_token"))
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = options.inter_op_num_threads = 1
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        options.log_severity_level = 3
        self._session = onnxruntime.InferenceSession(
            str(files.graph), options, providers=["CPUExecutionProvider"]
        )
        self._inputs = [value.name for value in self._session.get_inputs()]
        outputs = [value.name for value in self._session.get_outputs()]
        self._outputs = outputs[:1] + [name for name in outputs if name == "inner_state"]

    def encode(self, text: str) -> NDArray[np.float32]:
        """The unit vector of the text's first 128 tokens. Blocks for a few milliseconds.

        There is no batch form, because an int8 vector would depend on the rest of its batch.
        """
        return np.asarray(self.layers(text)[0])

    def layers(self, text: str) -> NDArray[np.float32]:
        """Unit vectors in rows: that of `encode`, then an inner layer's where the graph has one.

        The last layer is trained to forget wording, some of which tells close intents apart.
        """
        # JSON can carry half of a surrogate pair, which the tokeniser refuses.
        text = text[:_MAX_CHARACTERS].encode(errors="replace").decode()
        ids = np.array([self._tokenise(text)], np.int64)
        inputs = {
            "input_ids": ids,
            "attention_mask": np.ones_like(ids),
            "token_type_ids": np.zeros_like(ids),
        }
        outputs = self._session.run(self._outputs, {name: inputs[name] for name in self._inputs})
        states = np.concatenate(outputs)
        if states.ndim == 3:  # else the graph has pooled its tokens already
            states = states[:, 0] if self._first_token_only else states.mean(axis=1)
        return np.asarray(states / np.linalg.norm(states, axis=1, keepdims=True), np.float32)


def load_encoder(name: str) -> Encoder:
    """Load a model by its hub name or from a folder. The first time, this may block for minutes."""
    try:
        encoder = Encoder(find_model(name))
        encoder.encode("")  # a graph that takes other inputs should fail now, not on a request
    except Exception as error:  # the hub, tokenizers and onnxruntime share no narrower base
        cause = str(error).strip().partition("\n")[0].rstrip(".")
        raise EncoderUnavailable(
            f"The encoder {name!r} could not be loaded: {cause} ({type(error).__name__}). "
            "Check the name and the network, or set policy.encoder to a folder that holds the "
            "model, or to none to classify by n-grams alone."
        ) from error
    return encoder
