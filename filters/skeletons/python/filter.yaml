name: skeleton
interface: python
entry: filter.py:Filter
params:
  threshold: 10   # mail that scores above this is spam
