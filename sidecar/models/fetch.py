"""Finds an ONNX model's files. `python -m sidecar.models.fetch DIR` saves the default model there."""

import shutil
import sys
from functools import partial
from pathlib import Path

import httpx2
from huggingface_hub import constants, hf_hub_download, is_offline_mode, set_client_factory, try_to_load_from_cache
from huggingface_hub.errors import RemoteEntryNotFoundError
from huggingface_hub.utils import disable_progress_bars  # type: ignore[attr-defined]

from sidecar.client import network
from sidecar.client.transport import Transport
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
    try:
        return _download(repo)
    except (OSError, httpx2.HTTPError) as error:
        route, advice = network.route(constants.ENDPOINT), network.advice(error)
        if not (route or advice):
            raise
        raise ModelError(f"cannot download {repo}{route} ({advice or type(error).__name__})") from None


def _download(repo: str) -> Path:
    set_client_factory(lambda: httpx2.Client(transport=Transport(), follow_redirects=True, timeout=None))
    constants.HF_HUB_DISABLE_XET = True  # that downloader has a network stack of its own
    disable_progress_bars()
    download = partial(hf_hub_download, repo, local_files_only=is_offline_mode())
    folders = [Path(download(name)).parent for name in TOKENIZER_FILES]
    for name in WEIGHT_FILES:
        try:
            download(name)
            return folders[0]
        except RemoteEntryNotFoundError:
            continue
    raise ModelError(f"{repo} has no ONNX weights")


if __name__ == "__main__":
    source, target = from_hub(DEFAULT_MODEL), Path(sys.argv[1])
    for file in (*TOKENIZER_FILES, in_folder(source)):
        (target / file).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(source / file, target / file)
