name: balancer
summary: A load balancer for web pages
description: |
  An example charm. It passes each GET request to the next of the related units,
  and lists them at /backends. It needs no root.
requires:
  backend:
    interface: http
extra-bindings:
  public:
