deploy-time: 100ms
spaces: {main: 127.74.163.0/24}
nodes:
  - {name: first, zone: default, cores: 4, mem: 8192, spaces: [main]}
  - {name: second, zone: default, cores: 4, mem: 8192, spaces: [main]}
  - {name: third, zone: default, cores: 4, mem: 8192, spaces: [main]}
