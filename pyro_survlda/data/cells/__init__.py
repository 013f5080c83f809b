"""What a cell says: a gap, a number, a date or a label."""
