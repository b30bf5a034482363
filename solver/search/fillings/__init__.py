"""Column generation over node fillings, for clusters in which a node holds only a few large pods."""
