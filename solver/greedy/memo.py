"""A cache for what follows from a cluster's objects alone."""

from collections.abc import Callable, Hashable
from functools import wraps
from typing import Concatenate, ParamSpec, TypeVar
from weakref import WeakKeyDictionary

from kubeplace.model.cluster import Cluster

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")

MAX_CELLS = 2**24
"""A result is often an array over the nodes, so a function keeps at most this many results times nodes."""


def per_cluster(
    function: Callable[Concatenate[Cluster, Arguments], Result],
) -> Callable[Concatenate[Cluster, Arguments], Result]:
    """Results go when the cluster does, so they must not refer to it. The other arguments must be hashable."""
    caches: WeakKeyDictionary[Cluster, dict[Hashable, Result]] = WeakKeyDictionary()

    @wraps(function)
    def cached(cluster: Cluster, /, *args: Arguments.args, **kwargs: Arguments.kwargs) -> Result:
        key = (args, *kwargs.items()) if kwargs else args
        try:
            return caches[cluster][key]
        except KeyError:
            cache = caches.setdefault(cluster, {})
        if len(cache) * len(cluster.nodes) > MAX_CELLS:
            cache.clear()
        result = cache[key] = function(cluster, *args, **kwargs)
        return result

    return cached
