"""The benchmark of Li et al. (arXiv 2007.07796), on more cohorts, splits and measures."""
