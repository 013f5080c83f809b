"""From users' tables, counts, text and event logs to arrays. Nothing here imports torch."""
