"""Effects of many causes on one outcome, under hidden confounding."""
