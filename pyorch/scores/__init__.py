"""Regional genotypic risk scores from summary statistics."""
