"""Out-of-fold log scores, by which fitted models are compared."""
