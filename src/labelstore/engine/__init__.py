"""What every step runs on: the workspace, the step runner, and staleness."""
