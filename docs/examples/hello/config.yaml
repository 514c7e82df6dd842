options:
  greeting:
    type: string
    default: Hello
    description: What the page says
  port:
    type: int
    default: 8420
    description: The TCP port that the page is served on
