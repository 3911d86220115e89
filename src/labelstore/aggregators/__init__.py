"""The parts of consensus that are the same for every kind: copies, machines, and trials on gold."""
