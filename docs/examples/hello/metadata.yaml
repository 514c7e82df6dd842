name: hello
summary: A web page that greets its visitors
description: |
  An example charm. Each unit serves one page with Python's web server, on its
  machine's address. It installs nothing, so it needs no root.
extra-bindings:
  website:
