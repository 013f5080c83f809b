"""Draws of a fitted model's sites."""
