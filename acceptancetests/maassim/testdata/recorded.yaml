# The MAAS that the files in recorded/ were taken from.
spaces: {space-first: 192.0.2.0/24, space-isolated: 198.51.100.0/24, undefined: 203.0.113.0/24}
vm-hosts:
  - {name: vmhost-default, zone: default, tags: [hosted], cores: 32, mem: 65536}
  - {name: vmhost-zone3, zone: zone3, cores: 32, mem: 65536}
nodes:
  - {name: node-a, system-id: c8rhrw, zone: zone1, tags: [juju, vm], cores: 4, mem: 8192, spaces: [space-first, space-isolated]}
  - {name: node-b, system-id: p8fhdw, zone: zone2, tags: [juju], cores: 2, mem: 4096, spaces: [space-first]}
  - {name: node-c, system-id: df34fh, zone: zone2, tags: [vm], cores: 8, mem: 16384, spaces: [space-first]}
  - name: node-d
    system-id: 7cpwk6
    zone: zone1
    cores: 16
    mem: 32768
    spaces: [space-first]
    unconfigured-spaces: [space-isolated, undefined]
    disconnected-nics: 1
  - {name: node-other, system-id: 4deasg, zone: zone1, cores: 2, mem: 4096, spaces: [space-first], deployed-by: other}
