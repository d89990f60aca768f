"""The two papers' experiments, each a set of recipes run through the one training loop."""
