# The MAAS that the files in recorded-3.7/ were taken from.
spaces: {management: 127.77.4.0/22, replication: 127.77.8.0/22, storage: 127.77.12.0/22}
vm-hosts:
  - {name: kvm1, zone: zone3, cores: 16, mem: 32768, spaces: [management], storage-pool: fast}
nodes:
  - {name: ctl1, system-id: wk8rgc, zone: zone1, tags: [controller], cores: 4, mem: 8192, uefi: true, spaces: [management, replication]}
  - {name: w1, system-id: g3nw4q, zone: zone1, tags: [compute], cores: 8, mem: 16384, uefi: true, spaces: [management]}
  - name: w2
    system-id: rwah36
    zone: zone2
    tags: [compute, gpu]
    cores: 16
    mem: 65536
    uefi: true
    lvm: true
    disks: [{size: 100, tags: [ssd]}, {size: 500, tags: [rotary]}]
    spaces: [management]
  - name: bonded
    system-id: nmfymc
    zone: zone2
    tags: [net]
    cores: 12
    mem: 8192
    uefi: true
    bond: true
    spaces: [management, replication]
    vlan-spaces: [storage]
  - {name: blue1, system-id: kfgf4n, zone: zone1, pool: blue, cores: 32, mem: 8192, uefi: true, spaces: [management]}
  - {name: old1, system-id: nn33tr, zone: zone3, tags: [legacy], cores: 32, mem: 8192, uefi: true, spaces: [management]}
  - {name: old2, system-id: yexqca, zone: zone3, tags: [legacy], cores: 32, mem: 8192, uefi: true, spaces: [management]}
  - {name: cut-off, system-id: 4ws3c7, cores: 4, mem: 8192, uefi: true, spaces: [management]}
