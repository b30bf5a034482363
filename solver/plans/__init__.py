"""Orders placements into waves, replays them through the reference, and explains them."""
