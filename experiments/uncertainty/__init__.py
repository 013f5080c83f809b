"""Do the intervals hold? A simulation study."""
