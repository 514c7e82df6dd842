deploy-time: 100ms
spaces: {main: 127.79.6.0/24}
nodes:
  - {name: intel, zone: default, arch: amd64, cores: 8, mem: 32768, spaces: [main]}
  - {name: arm, zone: default, arch: arm64, cores: 8, mem: 32768, spaces: [main]}
  - {name: power, zone: default, arch: ppc64el, cores: 8, mem: 32768, spaces: [main]}
