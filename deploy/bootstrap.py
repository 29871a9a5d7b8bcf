"""Load the machine's side of antilab from text, on a machine where nothing is installed yet.

It is run by `exec`, with `sources` (module names and their text, in order of import) among its globals.
"""

import sys
import types

for name, source in globals()["sources"]:
    if name not in sys.modules:
        module = sys.modules[name] = types.ModuleType(name)
        exec(compile(source, name, "exec"), vars(module))
