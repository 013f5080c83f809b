"""Checks and explanations of a fit, on tensors."""
