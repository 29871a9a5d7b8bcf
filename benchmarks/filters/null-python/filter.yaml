name: null-python
interface: python
entry: filter.py:Filter
