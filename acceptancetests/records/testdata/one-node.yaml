deploy-time: 10ms
spaces: {main: 127.74.137.0/24}
nodes:
  - {name: only, zone: default, cores: 4, mem: 8192, spaces: [main]}
