"""A sentence model in a folder, run by ONNX Runtime. Through fastembed it would take 11 MB more, and 0.4 ms a query."""

import hashlib
import json
import sys
from pathlib import Path

import numpy as np
import onnxruntime
from tokenizers import Tokenizer

from sidecar.models import fetch
from sidecar.models.embedder import Floats, ModelError


def _tokenizer(folder: Path) -> Tokenizer:
    config = json.loads((folder / "tokenizer_config.json").read_bytes())
    limits = [config.get(name) for name in ("model_max_length", "max_length")]
    # Exports write 0, null or 1e30 for a limit that they do not know.
    if not (known := [each for each in limits if isinstance(each, int) and 0 < each <= sys.maxsize]):
        raise ModelError(f"{folder / 'tokenizer_config.json'} needs a model_max_length")
    tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
    side = config.get("truncation_side") or (tokenizer.truncation or {}).get("direction", "right")
    tokenizer.enable_truncation(min(known), direction=side)
    tokenizer.no_padding()
    return tokenizer


class OnnxModel:
    def __init__(self, folder: Path) -> None:
        weights = folder / fetch.in_folder(folder)
        with weights.open("rb") as file:  # by content, so that stored vectors stay valid if the folder moves
            self.id = "onnx-" + hashlib.file_digest(file, "sha256").hexdigest()[:16]
        pooling = folder / "1_Pooling" / "config.json"
        self._by_first_token = pooling.is_file() and json.loads(pooling.read_bytes()).get("pooling_mode_cls_token")
        self._tokenizer = _tokenizer(folder)
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1  # a second thread speeds up long queries, but slows short ones and imports
        self._session = onnxruntime.InferenceSession(weights, options, ["CPUExecutionProvider"])
        self._inputs = [each.name for each in self._session.get_inputs()]

    def passage(self, text: str) -> Floats:
        """One text at a time: in a batch, an int8 model's vector depends on the other texts."""
        ids = np.array([self._tokenizer.encode_batch([text])[0].ids], np.int64)  # unlike `encode`, it frees the GIL
        given = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}
        [tokens] = self._session.run(None, {name: given[name] for name in self._inputs})[0]
        vector = tokens[0] if self._by_first_token else tokens.mean(axis=0, dtype=np.float64)
        return np.asarray(vector / max(np.linalg.norm(vector), 1e-12), np.float32)

    query = passage
