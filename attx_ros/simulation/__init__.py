"""A bridge and a flight with ground truth, for the demo and for evaluation."""
