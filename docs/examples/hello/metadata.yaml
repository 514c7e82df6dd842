name: hello
summary: A web page that greets its visitors
description: |
  An example charm. Each unit serves one page with Python's web server, on its
  machine's address, and tells related applications where. It needs no root.
provides:
  website:
    interface: http
