"""Compares the paths that hosts send, in each system's spellings. Nothing here touches the disk."""

import re
import sys

_DRIVE = r"(?i)^(?:\\\\\?)?\\?([a-z])(?::|%3A(?=\\))|^\\([a-z])(?=\\)"


def native(path: str, platform: str = sys.platform) -> str:
    """The path as the system's own tools write it. On Windows, editors send `/c:/work` and Git Bash `/c/work`."""
    if platform != "win32":
        return path
    path = re.sub(r"(?i)^\\\\\?\\UNC\\", r"\\\\", path.replace("/", "\\"))
    return re.sub(_DRIVE, lambda drive: f"{(drive[1] or drive[2]).upper()}:", path)


def is_inside(path: str, folder: str, platform: str = sys.platform) -> bool:
    """Whether `path` is `folder` or lies below it. Both are absolute, with their links resolved."""
    outer = _steps(folder, platform)
    return _steps(path, platform)[: len(outer)] == outer


def _steps(path: str, platform: str) -> list[str]:
    if platform == "win32":
        return native(path, platform).lower().rstrip("\\").split("\\")
    if platform == "darwin":  # its disks ignore case, and whether an accent is a character of its own
        import unicodedata

        path = unicodedata.normalize("NFC", path).lower()
    return path.rstrip("/").split("/")
