"""What a kind of label must offer, and the records that pass between it and the steps."""
