deploy-time: 0s
spaces: {space-first: 127.71.1.0/24}
nodes:
  - {name: ctl-r1-01, zone: r1, cores: 4, mem: 8192, spaces: [space-first]}
  - {name: web-r1-01, zone: r1, tags: [front], cores: 4, mem: 8192, spaces: [space-first]}
  - {name: web-r2-01, zone: r2, tags: [front, ssd], cores: 4, mem: 8192, spaces: [space-first]}
