"""From a column's cells to its words and to the guide's features."""
