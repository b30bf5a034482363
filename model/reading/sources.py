"""From paths to text: files, folders, gzip and standard input."""

import gzip
import io
import json
import sys
import zlib
from contextlib import nullcontext
from pathlib import Path
from typing import IO

from kubeplace.model.errors import InputError

STDIN = "-"
MAX_BYTES = 4 * 2**30
MAX_EXPANSION = 400
"""Dumps expand 10 to 60 times, and gzip bombs about 1,000 times."""
_FREE_EXPANSION = 2**25
_CHUNK = 2**20
_SUFFIXES = (".json", ".yaml", ".yml", ".json.gz", ".yaml.gz", ".yml.gz")


def source_name(path: str | Path) -> str:
    return "standard input" if str(path) == STDIN else str(path)


def files_in(folder: Path) -> list[Path]:
    """The JSON and YAML files at any depth, by name. Logs and hidden files are left out."""
    return sorted(
        path
        for path in folder.rglob("*")
        if path.name.lower().endswith(_SUFFIXES)
        and not any(part.startswith(".") for part in path.relative_to(folder).parts)
        and path.is_file()
    )


def read_text(path: str | Path, limit: int = MAX_BYTES, errors: str = "strict") -> str:
    name = source_name(path)
    try:
        with nullcontext(sys.stdin.buffer) if str(path) == STDIN else open(path, "rb") as file:
            data = _read(file, name, limit)
        if data.startswith(b"\x1f\x8b"):
            packed = io.BytesIO(data)
            data = _read(gzip.GzipFile(fileobj=packed), name, limit, packed)
        text = data.decode(json.detect_encoding(data), errors)
    except (EOFError, zlib.error, gzip.BadGzipFile) as error:
        raise InputError(f"{name}: the gzip data is cut off or damaged") from error
    except OSError as error:
        raise InputError(f"cannot read {name}: {error.strerror}") from error
    except UnicodeDecodeError as error:
        raise InputError(f"{name}: not UTF-8 or UTF-16 text (at byte {error.start:,})") from error
    if "\0" in text:
        raise InputError(f"{name}: binary data, not text")
    return text


def _read(file: IO[bytes] | gzip.GzipFile, name: str, limit: int, packed: io.BytesIO | None = None) -> bytearray:
    data = bytearray()
    while chunk := file.read(_CHUNK):
        data += chunk
        if len(data) > limit:
            raise InputError(f"{name}: larger than the limit of {limit // 2**20:,} MiB")
        if packed and len(data) > max(_FREE_EXPANSION, MAX_EXPANSION * packed.tell()):
            raise InputError(f"{name}: the gzip data expands more than {MAX_EXPANSION} times, which no dump does")
        if data.startswith(bytes(64)):
            raise InputError(f"{name}: binary data, not text")
    return data
