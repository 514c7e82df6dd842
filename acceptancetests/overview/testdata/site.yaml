deploy-time: 100ms
spaces: {admin: 127.97.1.0/24}
nodes:
  - {name: controller-r1-01, zone: rack-1, cores: 4, mem: 8192, spaces: [admin]}
  - {name: frontend-r2-01, zone: rack-2, cores: 4, mem: 8192, spaces: [admin]}
