name: example
description: A short naive Bayes filter to copy from.
interface: python
entry: filter.py:Filter
params:
  threshold: 0.9   # mail that scores above this is spam
