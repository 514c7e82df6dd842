options:
  port:
    type: int
    default: 8440
    description: The TCP port that the report is served on
