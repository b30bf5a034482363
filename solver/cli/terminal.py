"""Everything that reaches the terminal: results on standard output, the rest on standard error."""

import json
import os
import re
import shutil
import sys
import textwrap
from collections.abc import Iterable, Sequence
from typing import TextIO

from kubeplace.model.errors import InputError

BOLD, RED, YELLOW, RESET = "\x1b[1m", "\x1b[31m", "\x1b[33m", "\x1b[0m"
CLEAR_LINE = "\r\x1b[K"
GAP = "  "
NARROWEST_LAST_COLUMN = 40

Cell = str | int | float | None


def printable(text: str) -> str:
    """Spell out control characters, so that text from the input cannot steer the terminal."""
    return text if text.isprintable() else "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)


def emit(document: str) -> None:
    """Print a finished document as it is."""
    _write(sys.stdout, document if document.endswith("\n") else document + "\n")


def emit_json(document: str) -> None:
    """JSON escapes only some control characters of its own accord."""
    emit(re.sub("[^\x00-\x7e]+", lambda found: json.dumps(found[0])[1:-1], document))


def say(text: str = "", *, indent: int = 0) -> None:
    """Print one paragraph, wrapped at spaces only: names stay whole, to be copied."""
    margin = " " * indent
    emit("\n".join(_wrap(printable(text), _width(), margin, margin + GAP * text.startswith("- "))))


def headline(text: str) -> None:
    emit(_styled(sys.stdout, "\n".join(_wrap(printable(text), _width())), BOLD))


def heading(text: str) -> None:
    say()
    headline(text)


def note(text: str) -> None:
    _tell("", text)


def warn(text: str) -> None:
    _tell(_styled(sys.stderr, "warning: ", YELLOW), text)


def error(text: str) -> None:
    _tell(_styled(sys.stderr, "error: ", RED), text)


def progress(text: str) -> None:
    """Show how the work is going: on a terminal in one line that the next one replaces."""
    if sys.stderr.isatty():
        _write(sys.stderr, CLEAR_LINE + printable(text)[: _width() - 1])
    else:
        note(text)


def end_progress() -> None:
    if sys.stderr.isatty():
        _write(sys.stderr, CLEAR_LINE)


def table(headers: Sequence[str], rows: Iterable[Sequence[Cell]], *, limit: int | None = None) -> None:
    """Print aligned columns. The last one wraps, and goes below its row where the others leave it no room."""
    everything = list(rows)
    shown = [[_text(cell) for cell in row] for row in everything[:limit]]
    widths = _column_widths([headers, *shown])
    start = sum(widths[:-1]) + len(GAP) * len(widths)
    below = _width() - start < min(widths[-1], NARROWEST_LAST_COLUMN) and any(" " in row[-1] for row in shown)

    def layout(row: Sequence[str]) -> str:
        lead = "".join(GAP + cell.ljust(width) for cell, width in zip(row[:-1], widths, strict=False)) + GAP
        if not row[-1]:
            return lead.rstrip()
        if below:
            return "\n".join([lead.rstrip(), *_wrap(row[-1], _width(), GAP * 3, GAP * 3)])
        return "\n".join(_wrap(row[-1], _width(), lead, " " * start))

    if any(headers):
        emit(_styled(sys.stdout, layout([*headers[:-1], ""] if below else headers), BOLD))
    if shown:
        emit("\n".join(layout(row) for row in shown))
    more(len(everything) - len(shown))


def fits(rows: Sequence[Sequence[str]]) -> bool:
    """Whether a table of these rows needs no wrapping."""
    return sum(width + len(GAP) for width in _column_widths(rows)) <= _width()


def more(hidden: int) -> None:
    if hidden > 0:
        say(f"... and {hidden:,} more (--all shows them)", indent=2)


def flush() -> None:
    _write(sys.stdout, "")
    _write(sys.stderr, "")


def _text(cell: Cell) -> str:
    if cell is None:
        return "-"
    if isinstance(cell, str):
        return printable(cell)
    return f"{cell:,.0f}" if cell == round(cell) or abs(cell) >= 1000 else f"{cell:,.2f}"


def _column_widths(rows: Sequence[Sequence[str]]) -> list[int]:
    return [max(map(len, column)) for column in zip(*rows, strict=True)]


def _width() -> int:
    return shutil.get_terminal_size().columns


def _wrap(text: str, width: int, first: str = "", rest: str = "") -> list[str]:
    return textwrap.wrap(
        text, width, initial_indent=first, subsequent_indent=rest, break_long_words=False, break_on_hyphens=False
    )


def _styled(stream: TextIO, text: str, style: str) -> str:
    return style + text + RESET if stream.isatty() and not os.environ.get("NO_COLOR") else text


def _tell(prefix: str, text: str) -> None:
    end_progress()
    # Later lines are indented, so that a line break in a name cannot pass for a message of ours.
    _write(sys.stderr, prefix + f"\n{GAP}".join(printable(line) for line in text.split("\n")) + "\n")


def _write(stream: TextIO, text: str) -> None:
    try:
        stream.write(text)
        stream.flush()
    except OSError as fault:
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
        # Where the reader has only seen enough, the command finishes, so that its exit status and its clean-up hold.
        if stream is sys.stdout and not isinstance(fault, BrokenPipeError):
            raise InputError(f"cannot write to standard output: {fault.strerror}") from fault
