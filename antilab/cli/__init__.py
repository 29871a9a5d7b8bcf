"""The command line: it parses and prints, nothing else. Heavy imports wait until a command runs."""
