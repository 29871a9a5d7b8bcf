"""The failures that a user can meet, split by whose fault they are.

Each message says what is wrong, where, and what to do next. The command line prints it
without a traceback. They take one argument, so that they survive pickling between processes.
"""


class AntilabError(Exception):
    """The work failed."""

    exit_code = 1


class InputError(AntilabError):
    """The call, the settings or an input file is wrong."""

    exit_code = 2


class MachineError(AntilabError):
    """A machine is at fault, not the filter: the job is void and may run again elsewhere."""
