"""Nonparametric Mendelian randomization."""
