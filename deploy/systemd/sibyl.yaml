# Any flag of sibyl serve is a key here. As it stands, this is one node for clients on the same machine.
memory: 1GiB

# For a cluster:
# listen_address: db1.example.com
# seeds: [db1.example.com, db2.example.com, db3.example.com]
# auth: true
# node_tls: /etc/sibyl/tls
# client_tls: /etc/sibyl/tls
