"""From a seed to a plan, and from a plan to message bytes. Pure functions: no I/O, no clock.

Nearly every line here decides what a seed means. Changing the order or the number of draws
from a stream changes every log, and the example filter's expected results with it.
"""
