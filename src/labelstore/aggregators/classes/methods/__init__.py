"""One module for each method, with `infer(votes, known) -> Beliefs`."""
