name: skeleton
interface: stream
command: python3 filter.py
abilities: [learn]
params:
  threshold: 10   # mail that scores above this is spam
