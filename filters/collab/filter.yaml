name: collab
description: Servers share similarity digests of reported and bulk mail.
interface: python
entry: filter.py:Filter
abilities: [peers]
params:
  servers: all      # how many servers' mail a verdict draws on, this one included
  similarity: 0.6   # the share of two digests that must be equal for their messages to count as copies
  reports: 1        # mail is spam once so many of its copies have been reported,
  bulk: 8           # or once so many have arrived; but not if more were rescued than reported
