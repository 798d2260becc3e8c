vlans:
  office:
    vid: 100
    faucet_vips: ["10.0.100.254/24", "fd00:100::fe/64"]
  servers:
    vid: 200
    faucet_vips: ["10.0.200.254/24", "fd00:200::fe/64"]

routers:
  between-vlans:
    vlans: [office, servers]

dps:
  p4vs:
    dp_id: 0x1
    hardware: Open vSwitch
    interfaces:
      1: {native_vlan: office}
      2: {native_vlan: office}
      3: {native_vlan: servers}
      4: {native_vlan: servers}
