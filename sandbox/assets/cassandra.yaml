# Written on every start of the sandbox: edits are lost.
cluster_name: feedlog-sandbox
num_tokens: 1
initial_token: "0"
partitioner: org.apache.cassandra.dht.Murmur3Partitioner
endpoint_snitch: SimpleSnitch
listen_address: 127.0.0.1
rpc_address: 127.0.0.1
storage_port: {storage_port}
native_transport_port: {port}
seed_provider:
  - class_name: org.apache.cassandra.locator.SimpleSeedProvider
    parameters:
      - seeds: "127.0.0.1:{storage_port}"
crypto_provider:
  - class_name: org.apache.cassandra.security.JREProvider

# There is no second replica, so a write is on disk before it is acknowledged.
commitlog_sync: batch
commitlog_total_space: 512MiB

storage_compatibility_mode: NONE
sstable:
  selected_format: bti
memtable:
  configurations:
    trie:
      class_name: TrieMemtable
    default:
      inherits: trie
memtable_allocation_type: offheap_objects
memtable_heap_space: 256MiB
memtable_offheap_space: 512MiB
key_cache_size: 0MiB
counter_cache_size: 0MiB
auto_snapshot: false
hinted_handoff_enabled: false

# The node shares its cores with everything else on the machine.
read_request_timeout: 20s
range_request_timeout: 30s
write_request_timeout: 10s
request_timeout: 30s
