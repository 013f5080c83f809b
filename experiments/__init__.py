"""Benchmarks and studies that check the claims in the docs."""
