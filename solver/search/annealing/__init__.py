"""A compiled local search that packs pods within capacity in few moves."""
