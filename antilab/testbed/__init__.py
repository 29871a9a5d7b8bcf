"""The testbed: a simulated mail network, played against filter instances."""
