"""The commands, their tables and the HTML report."""
