check:
  description: Ask every backend for a page, and fail unless all of them serve it
  params:
    path:
      type: string
      pattern: ^/
      default: /
      description: The page to ask for
  additionalProperties: false
