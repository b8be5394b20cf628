"""Endotypes: a mixture of experts over a cohort."""
