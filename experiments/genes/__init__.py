"""Gene expression: accuracy and time beside a ridge, honesty, scaling, and programmes."""
