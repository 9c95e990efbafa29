# An example for `feedbench bundle --system`. Describe your storage here; feedbench records the clients by itself.
# A bundle that still has this example's values gets a warning.
organization: example-org       # The organization and the name become folder names in the bundle.
name: nvme-4-nodes
storage:                        # Use any keys that a reviewer would want. Leave out passwords and access keys.
  product: Example file system 1.0
  protocol: NFS 4.2 over RDMA
  servers: 4
  drives: 24 × 15.36 TB NVMe each
  usable_capacity: 1.1 PB
  redundancy: erasure coding, 8 + 2
  network: 2 × 200 Gbit/s a server
