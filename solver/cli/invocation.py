"""From the command line's options to a cluster and `Options`."""

from __future__ import annotations

import difflib
import gc
from dataclasses import dataclass, field, fields, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from kubeplace.model.errors import InputError
from kubeplace.solver.cli import terminal
from kubeplace.solver.cli.flags import Limits, Source

if TYPE_CHECKING:
    from kubeplace.model.cluster import Cluster
    from kubeplace.solver.greedy.config import SchedulerConfig
    from kubeplace.solver.options import Options


@dataclass
class Invocation:
    started: float
    """`time.monotonic` when the process began."""
    clusters: list[Cluster] = field(default_factory=list)
    """Kept to the end, because freeing a large cluster object by object takes seconds."""

    def load(self, source: Source) -> Cluster:
        from kubeplace.model.reading import load

        cluster = load(source.files)
        self.clusters.append(cluster)
        gc.freeze()
        for warning in cluster.warnings:
            terminal.warn(warning)
        return cluster


def scheduler_from(path: Path | None, kubernetes_version: str | None) -> SchedulerConfig:
    from kubeplace.model.cluster import OLDEST_VERSION, parse_version
    from kubeplace.solver.greedy.config import SchedulerConfig, read_scheduler_config

    config = read_scheduler_config(path) if path else SchedulerConfig()
    if kubernetes_version is None:
        return config
    version = parse_version(kubernetes_version)
    if version is None or version[0] != 1:
        raise InputError(f"--kubernetes-version: {kubernetes_version!r} is not a version such as 1.34")
    if version < OLDEST_VERSION:
        terminal.warn(f"Kubernetes {kubernetes_version} is older than 1.30, whose rules are used")
    return replace(config, version=version)


def read_options(source: Source, limits: Limits, goal: str = "solve") -> Options:
    from kubeplace.model.plan import Goal
    from kubeplace.model.prices import read_prices
    from kubeplace.solver.options import Options

    options = Options(
        goal=Goal(goal),
        scheduler=scheduler_from(source.scheduler_config, source.kubernetes_version),
        time_limit=source.time_limit,
        work_limit=source.work_limit,
        seed=source.seed,
    )
    parsers: dict[str, Any] = {
        "namespaces": _words,
        "excluded_namespaces": _words,
        "allow": lambda texts: frozenset(_words(texts)),
        "drain": tuple,
        "keep": lambda texts: tuple(counts(texts, "--keep SELECTOR=N")),
        "prices": read_prices,
    }
    given = {each.name: value for each in fields(limits) if (value := getattr(limits, each.name)) is not None}
    return replace(
        options, **{name: parsers[name](value) if name in parsers else value for name, value in given.items()}
    )


def question_limits(cluster: Cluster, options: Options) -> None:
    """Warns of limits that are likely slips. A misspelt namespace protects nothing."""
    for flag, names in (("--namespace", options.namespaces), ("--exclude-namespace", options.excluded_namespaces)):
        for name in names:
            if name not in cluster.namespace_labels:
                near = difflib.get_close_matches(name, cluster.namespace_labels, n=1)
                hint = f". Did you mean {near[0]}?" if near else ""
                terminal.warn(f"{flag}: the input has no namespace {name!r}{hint}")
    if options.max_load <= 1:
        terminal.warn(f"--max-load is a percentage. Did you mean {options.max_load * 100:g}?")


def counts(texts: list[str] | None, usage: str) -> list[tuple[str, int]]:
    pairs = []
    for text in texts or ():
        name, _, number = text.rpartition("=")
        if not name or not number.isdecimal() or len(number) > 9:
            raise InputError(f"{text!r} does not end in a count: write {usage}")
        pairs.append((name, int(number)))
    return pairs


def check_output(output: Path | None, source: Source, *other_inputs: str | Path | None) -> None:
    from kubeplace.model.output import check_writable

    if output is not None:
        check_writable(output, [*source.files, source.scheduler_config, *other_inputs])


def _words(texts: list[str]) -> tuple[str, ...]:
    words = tuple(word.strip() for text in texts for word in text.split(","))
    if not all(words):
        raise InputError(f"an empty name in {','.join(texts)!r}")
    return words
