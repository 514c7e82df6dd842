deploy-time: 100ms
spaces: {front: 127.96.1.0/24, back: 127.96.2.0/24}
nodes:
  - {name: node-a, zone: default, cores: 4, mem: 8192, spaces: [front, back]}
  - {name: node-b, zone: default, cores: 4, mem: 8192, spaces: [front, back]}
