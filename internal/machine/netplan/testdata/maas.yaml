# In the form that MAAS gives a node: a NIC, a bond, and a VLAN on the bond.
network:
  version: 2
  ethernets:
    eno1:
      match: {macaddress: 52:54:00:00:00:01}
      set-name: eno1
      mtu: 1500
      addresses: [10.0.0.5/24, "fd00::5/64"]
      gateway4: 10.0.0.1
      nameservers: &dns
        addresses: [10.0.0.2]
        search: [maas]
    eno2:
      match: {macaddress: 52:54:00:00:00:02}
      set-name: eno2
      mtu: 9000
    eno3:
      match: {macaddress: 52:54:00:00:00:03}
      set-name: eno3
      mtu: 9000
  bonds:
    bond0:
      interfaces: [eno2, eno3]
      macaddress: 52:54:00:00:00:02
      mtu: 9000
      parameters: {mode: 802.3ad, lacp-rate: fast}
      addresses: [10.1.0.5/24]
      nameservers: *dns
      routes:
        - {to: 0.0.0.0/0, via: 10.1.0.1, table: 1}
      routing-policy:
        - {from: 10.1.0.0/24, table: 1, priority: 1000}
  vlans:
    bond0.20:
      id: 20
      link: bond0
      mtu: 9000
      dhcp4: true
      dhcp4-overrides: {use-routes: false}
