"""A starter model file for data that racefit has not been told anything about."""
