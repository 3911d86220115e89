"""One module for each method.

A method that looks at each item alone has `choose(shard) -> Choice`. One that learns from the
whole task has `aggregate` and `held_out`, as `consensus.merged` and `merged_held_out` are.
"""
