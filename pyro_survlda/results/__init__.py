"""The fitted result, and the labelled predictions and tables that are made from it."""
