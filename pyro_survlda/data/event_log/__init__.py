"""From a long table of measurements and codes to word counts per subject."""
