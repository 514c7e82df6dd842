series: jammy
variables:
  small: &small mem=2G
machines:
  "10": {}
  "2":
    constraints: cores=4
    annotations: {rack: r1}
applications:
  mysql:
    charm: mysql
    num_units: 3
    constraints: *small
    to: ["lxd:10", "lxd:2"]
  proxy:
    charm: haproxy
    num_units: 2
    to: ["2", "lxd:mysql/0"]
relations:
  - [proxy, mysql]
