"""Results as text for a terminal: the summary first, then tables that are cut short unless all rows are asked for."""
