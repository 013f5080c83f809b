"""Outcomes, risk sets, the Cox likelihood's derivatives, and curves that need no model."""
