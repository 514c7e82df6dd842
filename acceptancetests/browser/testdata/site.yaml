deploy-time: 100ms
spaces: {admin: 127.87.1.0/24}
nodes:
  - {name: ctl-a, zone: rack-a, tags: [controller], cores: 4, mem: 8192, spaces: [admin]}
  - {name: ctl-b, zone: rack-b, tags: [controller], cores: 4, mem: 8192, spaces: [admin]}
  - {name: ctl-c, zone: rack-c, tags: [controller], cores: 4, mem: 8192, spaces: [admin]}
  - {name: oak, zone: rack-a, tags: [work], cores: 8, mem: 16384, spaces: [admin]}
  - {name: birch, zone: rack-b, tags: [work], cores: 8, mem: 16384, spaces: [admin]}
  - {name: maple, zone: rack-c, tags: [work, ssd], cores: 32, mem: 65536, spaces: [admin]}
  - {name: flaky-1, zone: rack-a, tags: [flaky], fail-deploys: 1, cores: 8, mem: 16384, spaces: [admin]}
  - {name: flaky-2, zone: rack-a, tags: [flaky], fail-deploys: 1, cores: 8, mem: 16384, spaces: [admin]}
  - {name: flaky-3, zone: rack-a, tags: [flaky], fail-deploys: 1, cores: 8, mem: 16384, spaces: [admin]}
  - {name: spare-1, zone: rack-b, tags: [spare], cores: 2, mem: 4096, spaces: [admin]}
  - {name: spare-2, zone: rack-b, tags: [spare], cores: 2, mem: 4096, spaces: [admin]}
  - {name: spare-3, zone: rack-c, tags: [spare], cores: 2, mem: 4096, spaces: [admin]}
  - {name: spare-4, zone: rack-c, tags: [spare], cores: 2, mem: 4096, spaces: [admin]}
