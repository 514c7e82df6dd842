name: vitals
summary: Reports the load of another unit's machine
description: |
  An example of a subordinate charm. Relate it to any application, and a unit of
  it runs beside each of that application's. It needs no root.
subordinate: true
requires:
  host:
    interface: juju-info
    scope: container
