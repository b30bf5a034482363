"""One anneal: from loose, where overloads come and go cheaply, to cold, where none is left."""

from kubeplace.solver.search.annealing.board import Heat

RISE = 0.008
"""For an anneal of `USUAL_SWEEPS` or more. In a shorter one the weights must adapt faster."""
USUAL_SWEEPS = 6000


def heat_at(progress: float, sweeps: float) -> Heat:
    """Costs are in moves. The figures come from a random search over snapshots of several kinds."""

    def between(first: float, last: float) -> float:
        return float(first * (last / first) ** progress)

    rise = min(0.03, RISE * max(1.0, USUAL_SWEEPS / sweeps))
    # A weight is steady when its node is overloaded for this share of the time.
    overloaded_share = between(0.4, 0.005)
    return Heat(
        temperature=between(0.15, 0.06),
        rise=1 + rise,
        fall=1 - rise * overloaded_share,
        floor=between(0.4, 8.0),
        step=0.3,
        push_share=0.004,
        hot_share=0.35,
        guest_share=0.5,
        home_share=0.15,
    )


COLD = heat_at(1.0, USUAL_SWEEPS)._replace(rise=1.03, floor=30.0, hot_share=0.7)
"""For working off the last overloads, whatever that takes."""
