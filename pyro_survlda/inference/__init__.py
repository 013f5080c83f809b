"""Training over replicas, the search, the cross-fitted refit, and posteriors."""
