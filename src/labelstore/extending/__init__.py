"""What a package that extends labelstore may import."""
