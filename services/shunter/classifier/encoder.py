"""This module runs the sentence encoder, which turns a text into a unit vector, on onnxruntime."""

import os

# By default onnxruntime reports its use to Microsoft, and that uploader aborts a forked child at
# its exit. The variable is read when onnxruntime is first imported.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")

import numpy as np
import onnxruntime
from numpy.typing import NDArray

from shunter.classifier.embeddings import EncoderUnavailable
from shunter.classifier.english import is_english_only, looks_english
from shunter.classifier.model_files import ModelFiles, find_model
from shunter.classifier.tokenizer import MAX_TOKENS, load_tokenizer

_MAX_CHARACTERS = 16 * MAX_TOKENS  # enough to fill the tokens; it bounds the tokeniser's work


class Encoder:
    """A local model. Each call runs on one thread, and several threads may call it at once.

    Two encoders with the same `fingerprint` have the same model.
    """

    def __init__(self, files: ModelFiles) -> None:
        self.fingerprint = files.fingerprint
        limit = min(files.settings.get("max_seq_length") or MAX_TOKENS, MAX_TOKENS)
        self._tokenise = load_tokenizer(files.tokenizer, limit)
        self._pooling, self._prefix = files.pooling, files.prefix
        size = files.settings.get("vocab_size") or 0
        self._is_english_only = is_english_only(size, self._pieces)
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

    def reads(self, text: str) -> bool:
        """Return whether the model knows a normalised text's language, as far as can be told."""
        return not self._is_english_only or looks_english(text[:_MAX_CHARACTERS], self._pieces)

    def has_word(self, word: str) -> bool:
        """Return whether the model has one token for a word, as it has for the common ones."""
        return self._pieces(word) == 1

    def _pieces(self, word: str) -> int:
        return len(self._tokenise(word)) - len(self._tokenise(""))

    def encode(self, text: str) -> NDArray[np.float32]:
        """Return the unit vector of the text's first 128 tokens. This blocks for a few
        milliseconds.

        There is no batch form, because an int8 vector would depend on the rest of its batch. A
        scale for each token would mend that, but it costs half of what batching saves.
        """
        return np.asarray(self.layers(text)[0])

    def layers(self, text: str) -> NDArray[np.float32]:
        """Return unit vectors in rows: the last layer's, then an inner layer's if the graph has
        one.

        The last layer is trained to ignore wording, but some wording tells close intents apart.
        """
        # JSON can carry half of a surrogate pair, which the tokeniser refuses.
        text = self._prefix + text[:_MAX_CHARACTERS].encode(errors="replace").decode()
        ids = np.array([self._tokenise(text)], np.int64)
        inputs = {
            "input_ids": ids,
            "attention_mask": np.ones_like(ids),
            "token_type_ids": np.zeros_like(ids),
        }
        outputs = self._session.run(self._outputs, {name: inputs[name] for name in self._inputs})
        states = np.concatenate(outputs)
        if states.ndim == 3:  # else the graph has pooled its tokens already
            states = _pooled(states, self._pooling)
        return np.asarray(states / np.linalg.norm(states, axis=1, keepdims=True), np.float32)


def _pooled(states: NDArray[np.float32], mode: str) -> NDArray[np.float32]:
    """Reduce each layer's vectors, of which there is one for each token, to one vector."""
    match mode:
        case "mean" | "mean_sqrt_len_tokens":  # These differ only in length, which is normalised.
            return np.asarray(states.mean(axis=1))
        case "cls":
            return states[:, 0]
        case "max":
            return np.asarray(states.max(axis=1))
    raise ValueError(f"its pooling is {mode}, and Shunter can pool only by mean, cls or max")


def load_encoder(name: str) -> Encoder:
    """Load a model by its hub name or from a folder. The first time, this may block for minutes."""
    try:
        encoder = Encoder(find_model(name))
        encoder.encode("")  # a graph with other inputs or pooling should fail now, not on a request
    except Exception as error:  # the hub, tokenizers and onnxruntime share no narrower base
        cause = str(error).strip().partition("\n")[0].rstrip(".")
        raise EncoderUnavailable(
            f"The encoder {name!r} could not be loaded: {cause} ({type(error).__name__}). "
            "Check the name and the network, and set HF_ENDPOINT if you reach the hub through a "
            "mirror. Or set policy.encoder to a folder that holds the model, or to none to "
            "classify by n-grams alone."
        ) from error
    return encoder
