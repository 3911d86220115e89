"""An example of a package that extends labelstore. See docs/extending.md."""
