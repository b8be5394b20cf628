"""The one table reader, and formulas that turn its columns into design matrices."""

# A spreadsheet runs a cell that starts with one of these, unless an apostrophe comes first.
ACTIVE = ("=", "+", "-", "@", "\t", "\r", "'")
