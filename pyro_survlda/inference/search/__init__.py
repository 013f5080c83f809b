"""Trying settings under cross-validation, and choosing one."""
