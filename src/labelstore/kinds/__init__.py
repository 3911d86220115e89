"""The kinds of label. Whatever differs between them is asked of a `Kind`."""
class Kind:
    name: str
    shape: str
