"""The steps, in one module or folder each. They meet only through the store's tables."""
