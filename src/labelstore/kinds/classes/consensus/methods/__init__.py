"""One module for each method. Its function `infer` is a `registry.ClassMethod`."""
