"""Finds an ONNX model's files. `python -m sidecar.models.fetch DIR` saves the default model there."""

import shutil
import sys
from pathlib import Path

from huggingface_hub import hf_hub_download, try_to_load_from_cache
from huggingface_hub.errors import RemoteEntryNotFoundError
from huggingface_hub.utils import disable_progress_bars  # type: ignore[attr-defined]

from sidecar.models.embedder import ModelError
from sidecar.settings import DEFAULT_MODEL

TOKENIZER_FILES = ("tokenizer.json", "tokenizer_config.json")
# Smallest first: int8 costs little accuracy and a quarter of the memory.
WEIGHT_FILES = ("onnx/model_quantized.onnx", "model_quantized.onnx", "onnx/model.onnx", "model.onnx")


def in_folder(folder: Path) -> str:
    """The name of the folder's weights."""
    others = sorted(str(path.relative_to(folder)) for path in folder.glob("*.onnx"))
    for name in (*WEIGHT_FILES, *others):
        if (folder / name).is_file():
            return name
    raise ModelError(f"{folder} holds no .onnx file")


def from_hub(repo: str) -> Path:
    """The model's folder in the hub's cache. The network is used only if the cache lacks it."""
    cached = {name: try_to_load_from_cache(repo, name) for name in (*TOKENIZER_FILES, *WEIGHT_FILES)}
    have = {name: Path(path) for name, path in cached.items() if isinstance(path, str)}
    if have.keys() > set(TOKENIZER_FILES):
        return have[TOKENIZER_FILES[0]].parent
    disable_progress_bars()
    folders = [Path(hf_hub_download(repo, name)).parent for name in TOKENIZER_FILES]
    for name in WEIGHT_FILES:
        try:
            hf_hub_download(repo, name)
            return folders[0]
        except RemoteEntryNotFoundError:
            continue
    raise ModelError(f"{repo} has no ONNX weights")


if __name__ == "__main__":
    source, target = from_hub(DEFAULT_MODEL), Path(sys.argv[1])
    for file in (*TOKENIZER_FILES, in_folder(source)):
        (target / file).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(source / file, target / file)
