"""The instances that ship in the package."""

from typing import Annotated

import typer

from kubeplace.model.errors import InputError
from kubeplace.solver.cli import terminal


def example(name: Annotated[str | None, typer.Argument(metavar="[NAME]", show_default=False)] = None) -> None:
    """List the bundled instances, or print one.

    \b
    To solve one:  kubeplace example gpus | kubeplace solve -
    """
    from importlib import resources

    files = {
        file.name.removesuffix(".yaml"): file.read_text(encoding="utf-8")
        for file in resources.files("kubeplace.instances").iterdir()
        if file.name.endswith((".yaml", ".csv"))
    }
    if name is None:
        lessons = {key: text.partition("\n")[0].removeprefix("# ") for key, text in sorted(files.items())}
        lessons["prices.csv"] = "Made-up hourly prices for the instance types in these files."
        terminal.table(("NAME", "SHOWS"), lessons.items())
    elif (text := files.get(name.removesuffix(".yaml"))) is not None:
        terminal.emit(text)
    else:
        raise InputError(f"no instance is named {name!r}: choose from {', '.join(sorted(files))}")
