"""One module for each method, with `infer(poll) -> Beliefs` in the poll's own codes."""
