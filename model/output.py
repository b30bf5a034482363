"""Output files appear whole or not at all, and never in place of an input."""

import os
import secrets
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from kubeplace.model.errors import InputError
from kubeplace.model.reading.sources import STDIN, files_in


def check_writable(path: str | Path, inputs: Iterable[str | Path | None] = ()) -> None:
    """Fails now, before any long work, if writing to `path` would fail or would destroy an input."""
    path = Path(path)
    with _reporting(path):
        if path.is_dir():
            raise InputError(f"cannot write {path}: it is a folder")
        if path.is_file() and any(os.path.samestat(path.stat(), other) for other in _stats(inputs)):
            raise InputError(f"cannot write {path}: it is one of the inputs")
        if path.exists() and not os.access(path, os.W_OK):
            raise InputError(f"cannot write {path}: Permission denied")
        if not _is_stream(path):
            probe = _temporary_beside(Path(os.path.realpath(path)))
            probe.touch(exist_ok=False)
            probe.unlink()


def write_atomically(path: str | Path, content: str | bytes) -> None:
    path = Path(path)
    data = content.encode() if isinstance(content, str) else content
    with _reporting(path):
        if _is_stream(path):
            path.write_bytes(data)
            return
        target = Path(os.path.realpath(path))
        temporary = _temporary_beside(target)
        try:
            with temporary.open("xb") as file:
                if target.exists():
                    shutil.copymode(target, temporary)
                file.write(data)
                file.flush()
                os.fsync(file.fileno())
            temporary.replace(target)
        finally:
            temporary.unlink(missing_ok=True)


def _stats(inputs: Iterable[str | Path | None]) -> Iterator[os.stat_result]:
    for given in filter(None, inputs):
        if str(given) == STDIN:
            yield os.fstat(0)
        elif Path(given).is_dir():
            yield from (file.stat() for file in files_in(Path(given)))
        elif Path(given).exists():
            yield Path(given).stat()


def _is_stream(path: Path) -> bool:
    """A device or a pipe, such as /dev/stdout, which a rename would replace."""
    return path.exists() and not path.is_file()


def _temporary_beside(target: Path) -> Path:
    return target.with_name(f".kubeplace-{secrets.token_hex(6)}.tmp")


@contextmanager
def _reporting(path: Path) -> Iterator[None]:
    try:
        yield
    except BrokenPipeError:
        raise
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror}") from error
