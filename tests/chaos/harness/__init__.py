"""What `scripts/chaos` and `scripts/soak` run."""
