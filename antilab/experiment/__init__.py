"""What the ways to test share: the --out folder, resuming, the fan-out of jobs, and progress."""
