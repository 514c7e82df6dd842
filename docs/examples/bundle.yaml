# Three web units behind a load balancer, with a subordinate beside each.
applications:
  hello:
    charm: ./hello
    num_units: 3
  balancer:
    charm: ./balancer
    num_units: 1
  vitals:
    charm: ./vitals
relations:
  - [hello:website, balancer:backend]
  - [hello, vitals]
