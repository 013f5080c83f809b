"""Finding what must not be learned from: later records, repeated subjects and people's names."""
