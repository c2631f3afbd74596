"""A model's folder is read as the first release read it, because the vectors that it stored keep their id."""

import json

import pytest
from tokenizers import Tokenizer, models, pre_tokenizers

from sidecar.models.onnx_model import _tokenizer


@pytest.mark.parametrize(("configured", "kept"), [(None, ["b", "c"]), ("right", ["a", "b"])])
def test_a_long_text_is_cut_on_the_side_that_the_config_or_else_the_tokenizer_names(tmp_path, configured, kept):
    tokenizer = Tokenizer(models.WordLevel({"a": 0, "b": 1, "c": 2}, "a"))
    tokenizer.pre_tokenizer = pre_tokenizers.Whitespace()
    tokenizer.enable_truncation(9, direction="left")
    tokenizer.save(str(tmp_path / "tokenizer.json"))
    (tmp_path / "tokenizer_config.json").write_text(json.dumps({"model_max_length": 2, "truncation_side": configured}))
    assert _tokenizer(tmp_path).encode("a b c").tokens == kept
