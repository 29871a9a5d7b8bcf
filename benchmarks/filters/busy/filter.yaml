name: busy
interface: python
entry: filter.py:Filter
params:
  rounds: 100000   # of hashing, for each message
