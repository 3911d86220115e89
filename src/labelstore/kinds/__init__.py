"""One folder for each kind of label. Other code reaches them only through `plugins.KINDS`."""
