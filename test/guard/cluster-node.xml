<?xml version="1.0" encoding="UTF-8"?>
<!DOCTYPE topology SYSTEM "hwloc2.dtd">
<topology version="2.0">
  <object type="Machine" os_index="0" cpuset="0x7" complete_cpuset="0x7" nodeset="0xf" complete_nodeset="0xf">
    <object type="NUMANode" os_index="0" cpuset="0x7" complete_cpuset="0x7" nodeset="0x1" complete_nodeset="0x1"/>
    <object type="Package" os_index="0" cpuset="0x1" complete_cpuset="0x1" nodeset="0x3" complete_nodeset="0x3">
      <object type="NUMANode" os_index="1" cpuset="0x1" complete_cpuset="0x1" nodeset="0x2" complete_nodeset="0x2"/>
      <object type="PU" os_index="0" cpuset="0x1" complete_cpuset="0x1" nodeset="0x3" complete_nodeset="0x3"/>
      <object type="PCIDev" pci_busid="0000:01:00.0" pci_type="0200 [0000:0000] [0000:0000] 00">
        <object type="OSDev" name="eth0" osdev_type="2"/>
      </object>
      <object type="PCIDev" pci_busid="0000:02:00.0" pci_type="0108 [0000:0000] [0000:0000] 00">
        <object type="OSDev" name="nvme0n1" osdev_type="0"/>
      </object>
    </object>
    <object type="Package" os_index="1" cpuset="0x6" complete_cpuset="0x6" nodeset="0xd" complete_nodeset="0xd">
      <object type="Die" os_index="0" cpuset="0x2" complete_cpuset="0x2" nodeset="0x5" complete_nodeset="0x5">
        <object type="NUMANode" os_index="2" cpuset="0x2" complete_cpuset="0x2" nodeset="0x4" complete_nodeset="0x4"/>
        <object type="PU" os_index="1" cpuset="0x2" complete_cpuset="0x2" nodeset="0x5" complete_nodeset="0x5"/>
      </object>
      <object type="Die" os_index="1" cpuset="0x4" complete_cpuset="0x4" nodeset="0x9" complete_nodeset="0x9">
        <object type="NUMANode" os_index="3" cpuset="0x4" complete_cpuset="0x4" nodeset="0x8" complete_nodeset="0x8"/>
        <object type="PU" os_index="2" cpuset="0x4" complete_cpuset="0x4" nodeset="0x9" complete_nodeset="0x9"/>
        <object type="PCIDev" pci_busid="0000:81:00.0" pci_type="0207 [0000:0000] [0000:0000] 00">
          <object type="OSDev" name="ib0" osdev_type="2"/>
          <object type="OSDev" name="mlx5_0" osdev_type="3"/>
        </object>
      </object>
      <object type="PCIDev" pci_busid="0000:c1:00.0" pci_type="0207 [0000:0000] [0000:0000] 00">
        <object type="OSDev" name="mlx5_1" osdev_type="3"/>
      </object>
    </object>
  </object>
</topology>
