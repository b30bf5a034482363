"""Price lists, and what each node costs."""

import csv
import io
import re
from collections.abc import Mapping
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from kubeplace.model.cluster import Cluster
from kubeplace.model.errors import InputError, examples
from kubeplace.model.reading.sources import read_text
from kubeplace.model.requests import CPU, MEMORY, is_extended

MAX_PRICE = 1e9
_MAX_BYTES = 2**25
_TYPE_HEADINGS = ("instancetype", "machinetype", "nodetype", "apiname", "instance", "type", "sku", "size", "name")
_PRICE_HEADINGS = ("hour", "price", "cost", "usd", "eur", "rate")
_OTHER_PERIODS = re.compile("month|year|annual|daily|day|week|minute|second")
_CURRENCY = re.compile(r"^(?:US\$|[$€£¥\ufffd]|[A-Z]{3})\s*|\s*(?:[$€£¥\ufffd]|[A-Z]{3})?(?:\s*/\s*(?:h|hr|hour))?$")
_NUMBER = re.compile(r"\+?(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][+-]?[0-9]{1,2})?")
_COULD_BE_THOUSANDS = re.compile(r"[1-9][0-9]{0,2},[0-9]{3}")

Row = tuple[int, list[str]]


def read_prices(path: str | Path) -> dict[str, float]:
    """The hourly price of each instance type in a CSV file, with the types in lower case."""
    # Types and prices are ASCII, so a spreadsheet's code page can only spoil titles and currency signs.
    rows, delimiter = _rows(read_text(path, _MAX_BYTES, errors="replace"), path)
    start, type_column, price_column, width = _layout(rows, path)
    entries = []
    for line, cells in rows[start:]:
        if len(cells) > width:
            raise InputError(
                f"{path}: line {line}: more cells than columns. Put a price with a decimal comma in quotes"
            )
        name, price = ((cells[column] if column < len(cells) else "") for column in (type_column, price_column))
        # A type without a price is only an error once a node has that type.
        if name and price and not (start and cells == rows[start - 1][1]):
            entries.append((line, name.lower(), _CURRENCY.sub("", price)))

    decimal_comma = any("," in text and not _COULD_BE_THOUSANDS.fullmatch(text) for _, _, text in entries)
    decimal_comma |= delimiter == ";" and not any("." in text for _, _, text in entries)
    prices: dict[str, float] = {}
    for line, name, text in entries:
        if not decimal_comma and _COULD_BE_THOUSANDS.fullmatch(text):
            either = f"{text.replace(',', '.')} or {text.replace(',', '')}"
            raise InputError(f"{path}: line {line}: the price {text} of {name} is ambiguous: write {either}")
        number = text.replace(",", ".")
        if not _NUMBER.fullmatch(number) or float(number) > MAX_PRICE:
            raise InputError(f"{path}: line {line}: {text[:40]!r} is not a price for {name}: write one such as 0.384")
        if prices.setdefault(name, float(number)) != float(number):
            raise InputError(f"{path}: line {line}: {name} has two prices, {prices[name]} and {number}")
    if not prices:
        raise InputError(f"{path}: no prices found. Each line holds an instance type and its hourly price")
    return prices


def _rows(text: str, path: str | Path) -> tuple[list[Row], str]:
    """The rows with at least two cells, which leaves out titles, notes and blank lines."""
    lines = [line for line in text.splitlines() if not line.startswith("#")]
    # Commas count half, since they may be decimal commas.
    delimiter = max(",;\t|", key=lambda mark: sum(mark in line for line in lines) * (1 if mark == "," else 2))
    reader = csv.reader(io.StringIO(text, newline=None), delimiter=delimiter, skipinitialspace=True)
    rows = []
    try:
        for row in reader:
            cells = [cell.strip() for cell in row]
            while cells and not cells[-1]:
                cells.pop()
            if sum(map(bool, cells)) > 1 and not cells[0].startswith("#"):
                rows.append((reader.line_num, cells))
    except csv.Error as error:
        raise InputError(f"{path}: line {reader.line_num}: {error}") from error
    return rows, delimiter


def _layout(rows: list[Row], path: str | Path) -> tuple[int, int, int, int]:
    """The first row of data, the columns of the type and the price, and the number of columns."""
    first_data = next((position for position, (_, cells) in enumerate(rows) if any(map(_is_price, cells))), len(rows))
    # A title may look like a heading, so the search runs upwards from the data.
    for position in reversed(range(first_data)):
        line, cells = rows[position]
        headings = [re.sub("[^a-z]", "", cell.lower()) for cell in cells]
        priced = [i for i, heading in enumerate(headings) if any(word in heading for word in _PRICE_HEADINGS)]
        typed = [i for word in _TYPE_HEADINGS for i, text in enumerate(headings) if word in text and i not in priced]
        if priced and (typed or (len(cells) == 2 and priced == [1])):
            hourly = [i for i in priced if not _OTHER_PERIODS.search(headings[i])]
            hourly = [i for i in hourly if "hour" in headings[i]] or hourly
            if len(hourly) != 1:
                found = examples([cells[i] for i in priced])
                raise InputError(f"{path}: line {line}: expected one column of hourly prices, and found {found}")
            return position + 1, typed[0] if typed else 0, hourly[0], len(cells)
    if first_data < len(rows) and len(rows[first_data][1]) > 2:
        raise InputError(f"{path}: line {rows[first_data][0]}: name the columns in a first line: instance_type,price")
    return first_data, 0, 1, 2


def _is_price(cell: str) -> bool:
    return _NUMBER.fullmatch(_CURRENCY.sub("", cell).replace(",", ".")) is not None


def node_prices(cluster: Cluster, prices: Mapping[str, float] | None) -> NDArray[np.float64]:
    """The hourly price of each node. Without prices, its size: 1 for an average node."""
    if prices is None:
        return _sizes(cluster)
    if untyped := [node.name for node in cluster.nodes if node.instance_type is None]:
        raise InputError(
            f"no price for node {examples(untyped)}: the label node.kubernetes.io/instance-type is missing"
        )
    known = {name.lower(): price for name, price in prices.items()}
    types = [node.instance_type or "" for node in cluster.nodes]
    if unpriced := sorted({name for name in types if name.lower() not in known}):
        raise InputError(f"the price list has no price for instance type {examples(unpriced, most=20)}")
    return np.array([known[name.lower()] for name in types], dtype=np.float64)


def _sizes(cluster: Cluster) -> NDArray[np.float64]:
    """Each node's mean share of the cluster's cpu, memory and GPUs."""
    gpus = [column for column, name in enumerate(cluster.resources) if is_extended(name) and name.endswith("/gpu")]
    amounts = cluster.allocatable.astype(np.float64)
    parts = [part for part in (amounts[:, CPU], amounts[:, MEMORY], amounts[:, gpus].sum(axis=1)) if part.any()]
    if not parts:
        return np.ones(len(cluster.nodes))
    sizes: NDArray[np.float64] = np.mean([part / part.mean() for part in parts], axis=0)
    return sizes
