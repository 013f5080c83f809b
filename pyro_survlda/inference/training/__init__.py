"""One run of SVI: its minibatches, its optimiser, and when it stops."""
