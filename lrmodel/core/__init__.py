"""What every family shares: the rule for `optimal`, the loop, and the `Result`."""
