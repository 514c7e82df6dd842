options:
  port:
    type: int
    default: 8400
    description: The TCP port that visitors connect to
