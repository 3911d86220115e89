"""One module for each method, with `aggregate(votes, known, options) -> Consensus`.

A method picks texts and hands them to `consensus.rated`, which adds their confidence.
"""
