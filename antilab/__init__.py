"""antilab finds out how good a spam filter really is. The Python interface is `antilab.api`."""

__version__ = "0.1.0"
