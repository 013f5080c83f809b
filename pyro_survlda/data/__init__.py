"""From a user's files and frames to words, features and outcomes. Nothing here needs torch."""
