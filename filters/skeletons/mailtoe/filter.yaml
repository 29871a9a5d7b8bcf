name: skeleton
interface: mailtoe
command: ./wrapper
params:
  threshold: 10   # mail that scores above this is spam
