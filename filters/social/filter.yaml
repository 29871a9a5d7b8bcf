name: social
description: Trusts the people that its users write to, and judges strangers by their words.
interface: python
entry: filter.py:Filter
params:
  threshold: 1   # mail that scores above this is spam; scores are log odds
  trust: 8       # taken off the score of someone the recipient has written to; half of it if a colleague has
