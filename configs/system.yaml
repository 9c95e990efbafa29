# What `feedbench bundle --system` needs to know. The clients are measured; describe the storage here.
organization: example-org       # These two become folder names.
name: nvme-4-nodes
storage:                        # Any keys that a reviewer would want. No passwords or keys.
  product: Example file system 1.0
  protocol: NFS 4.2 over RDMA
  servers: 4
  drives: 24 × 15.36 TB NVMe each
  usable_capacity: 1.1 PB
  redundancy: erasure coding, 8 + 2
  network: 2 × 200 Gbit/s a server
