"""The parts of consensus that all kinds share: copies, machines, and scoring on gold."""
