"""Agreement statistics, one module for each shape of label."""
