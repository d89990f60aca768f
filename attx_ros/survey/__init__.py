"""The stored survey, and what is worked out from it: candidates, cracks and coverage."""
