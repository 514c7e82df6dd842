controllers: 3
default-base: ubuntu@24.04
machines:
  web:
    count: 2
    constraints: mem=4G
    containers:
      cache:
        count: 2
  db:
    base: ubuntu@22.04
    placement: zone=b
