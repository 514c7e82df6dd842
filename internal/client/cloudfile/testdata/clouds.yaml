clouds:
  lab:
    type: maas
    description: The lab's racks
    auth-types: [oauth1]
    endpoint: http://maas.example:5240/MAAS
    regions:
      west: {}
      east:
        endpoint: http://east.example:5240/MAAS
    config:
      default-base: ubuntu@22.04
      enable-os-upgrade: false
    region-config:
      east:
        default-base: ubuntu@24.04
    skip-tls-verify: true
  box:
    type: manual
    endpoint: ubuntu@box.example
