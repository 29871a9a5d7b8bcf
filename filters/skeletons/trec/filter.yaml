name: skeleton
interface: trec
params:
  threshold: 10   # mail that scores above this is spam
