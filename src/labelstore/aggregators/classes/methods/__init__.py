"""One module for each method, with `infer(crowd) -> Beliefs` in the crowd's own codes."""
