"""Decodes text and replaces files. Hooks import this, so it uses only the quick parts of the standard library."""

import codecs
import errno
import io
import json
import os
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import BinaryIO

_BOM = "\ufeff"


def decode(data: bytes) -> str:
    """The text of a file in UTF-8, UTF-16, UTF-32 or Windows-1252, without a BOM and with LF line ends."""
    encoding = json.detect_encoding(data)
    even, odd = data[:4096:2].count(0), data[1:4096:2].count(0)
    if encoding == "utf-8" and abs(even - odd) * 8 > min(len(data), 4096) > 3:
        encoding = "utf-16-le" if odd > even else "utf-16-be"  # it has no BOM, and starts with a character such as “
    text = _decode_8_bit(data) if encoding.startswith("utf-8") else data.decode(encoding, "replace")
    return text.removeprefix(_BOM).replace("\r\n", "\n").replace("\r", "\n")


def _decode_8_bit(data: bytes) -> str:
    try:
        return data.decode("utf-8-sig")
    except UnicodeDecodeError:
        return data.removeprefix(codecs.BOM_UTF8).decode("cp1252", "replace")


class LineDecoder:
    """Like `decode`, for a stream that arrives in chunks. It holds one line in memory, of at most `longest` bytes."""

    def __init__(self, longest: int) -> None:
        self._longest = longest
        self._head = b""
        self._decoder: io.IncrementalNewlineDecoder | None = None
        self._is_8_bit = True
        self._line: bytearray | None = bytearray()  # None while the rest of a long line is skipped

    def feed(self, chunk: bytes, *, final: bool = False) -> Iterator[str | None]:
        """Yields each line that the chunk completes, stripped, or None in place of a line that is too long."""
        for place, part in enumerate((self._recode(chunk, final) + b"\n" * final).split(b"\n")):
            if place:
                if self._line is not None:
                    # Joined files have a BOM in the middle, and DOS tools end a file with Ctrl-Z.
                    yield _decode_8_bit(bytes(self._line)).strip().strip(_BOM + "\x1a")
                self._line = bytearray()
            if self._line is not None:
                self._line += part
                if len(self._line) > self._longest:
                    self._line = None
                    yield None

    def _recode(self, chunk: bytes, final: bool) -> bytes:
        """Converts line ends to LF, and UTF-16 or UTF-32 to UTF-8. Other bytes pass through, by way of Latin-1."""
        if self._decoder is None:
            chunk = self._head = self._head + chunk
            if len(chunk) < 4 and not final:  # the encoding shows in the first four bytes
                return b""
            encoding = json.detect_encoding(chunk)
            self._head, self._is_8_bit = b"", encoding.startswith("utf-8")
            decoder = codecs.getincrementaldecoder("latin-1" if self._is_8_bit else encoding)("replace")
            self._decoder = io.IncrementalNewlineDecoder(decoder, translate=True)
        return self._decoder.decode(chunk, final).encode("latin-1" if self._is_8_bit else "utf-8")


@contextmanager
def replacing(
    path: str | os.PathLike[str], *, mode: int = 0o600, keep_mode: bool = False, sync: bool = True
) -> Iterator[BinaryIO]:
    """Yields a temporary file, which atomically replaces `path` if the block succeeds.

    The file gets `mode`, less the umask. With `keep_mode`, an existing file keeps its permissions.
    """
    temporary = f"{os.fspath(path)}.{os.urandom(4).hex()}.tmp"
    try:
        with open(temporary, "xb", opener=lambda name, flags: os.open(name, flags, mode)) as file:
            if keep_mode:
                with suppress(FileNotFoundError):
                    os.chmod(temporary, os.stat(path).st_mode & 0o7777)
            yield file
            if sync:
                file.flush()
                os.fsync(file.fileno())
        _replace(temporary, path)
    finally:
        with suppress(FileNotFoundError):
            os.unlink(temporary)


def _replace(source: str, path: str | os.PathLike[str]) -> None:
    """Windows refuses to replace a file that another program has open, which is usually only for a moment."""
    for pause in (0.01, 0.04, 0.15) if os.name == "nt" else ():
        with suppress(PermissionError):
            return os.replace(source, path)
        time.sleep(pause)
    return os.replace(source, path)


def rewrite(path: str | os.PathLike[str], content: bytes) -> None:
    """Changes what a user's file holds, and keeps its links, owner and permissions.

    The file is replaced atomically where that loses none of them, and is otherwise overwritten in place.
    """
    path = os.path.realpath(path)
    old = os.stat(path) if os.path.exists(path) else None
    if not old or old.st_nlink == 1:
        try:
            with replacing(path, keep_mode=True) as file:
                new = os.fstat(file.fileno())
                if old and (old.st_uid, old.st_gid) != (new.st_uid, new.st_gid):
                    os.fchown(file.fileno(), old.st_uid, old.st_gid)
                file.write(content)
            return
        except OSError as error:
            # It has another owner, is held open on Windows, or is mounted into a container.
            if not old or error.errno not in (errno.EPERM, errno.EACCES, errno.EBUSY):
                raise
    with open(path, "r+b") as file:
        file.write(content)
        file.truncate()
        os.fsync(file.fileno())


def try_lock(file: int) -> bool:
    """Whether this process got the open file's lock. The system frees it when the file is closed."""
    try:
        if sys.platform == "win32":
            import msvcrt

            msvcrt.locking(file, msvcrt.LK_NBLCK, 1)
        else:
            import fcntl

            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except (BlockingIOError, PermissionError):
        return False
    return True


def folded(path: str) -> str:
    """The path without the differences that Windows and macOS usually ignore: case, and how accents are encoded."""
    if not path.isascii():
        import unicodedata

        path = unicodedata.normalize("NFC", path)
    return path.replace("\\", "/").casefold()


def same_path(one: str, other: str) -> bool:
    """Whether two spellings name one file. The file system decides, since any platform can have either kind."""
    try:
        return one == other or (folded(one) == folded(other) and os.path.samefile(one, other))
    except OSError:
        return False
