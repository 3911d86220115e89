"""The parts of agreement statistics that are the same for every kind."""
