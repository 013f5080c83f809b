"""The tables of a prognostic study, and its validation in another cohort."""
