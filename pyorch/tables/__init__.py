"""The one table reader, and formulas that turn its columns into design matrices."""
