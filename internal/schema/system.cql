-- The system tables, with Cassandra 5.0's columns. Their rows are computed when they are read.

CREATE TABLE system.local (
    key text PRIMARY KEY, bootstrapped text, broadcast_address inet, broadcast_port int, cluster_name text,
    cql_version text, data_center text, gossip_generation int, host_id uuid, listen_address inet, listen_port int,
    native_protocol_version text, partitioner text, rack text, release_version text, rpc_address inet, rpc_port int,
    schema_version uuid, tokens set<text>, truncated_at map<uuid, blob>
) WITH comment = 'this node' AND gc_grace_seconds = 0;

CREATE TABLE system.peers (
    peer inet PRIMARY KEY, data_center text, host_id uuid, preferred_ip inet, rack text, release_version text,
    rpc_address inet, schema_version uuid, tokens set<text>
) WITH comment = 'the other nodes, for drivers that know no ports' AND gc_grace_seconds = 0;

CREATE TABLE system.peers_v2 (
    peer inet, peer_port int, data_center text, host_id uuid, native_address inet, native_port int, preferred_ip inet,
    preferred_port int, rack text, release_version text, schema_version uuid, tokens set<text>,
    PRIMARY KEY (peer, peer_port)
) WITH comment = 'the other nodes' AND gc_grace_seconds = 0;

CREATE TABLE system.prepared_statements (
    prepared_id blob PRIMARY KEY, logged_keyspace text, query_string text
) WITH comment = 'the statements that this node holds prepared' AND gc_grace_seconds = 0;

CREATE TABLE system_auth.network_permissions (
    role text PRIMARY KEY, dcs frozen<set<text>>
) WITH comment = 'one row for each role that is limited to some datacenters';

CREATE TABLE system_auth.resource_role_permissons_index (
    resource text, role text,
    PRIMARY KEY (resource, role)
) WITH comment = 'the roles that have permissions on each resource';

CREATE TABLE system_auth.role_members (
    role text, member text,
    PRIMARY KEY (role, member)
) WITH comment = 'the roles to which each role was granted';

CREATE TABLE system_auth.role_permissions (
    role text, resource text, permissions set<text>,
    PRIMARY KEY (role, resource)
) WITH comment = 'the permissions that each role was granted';

CREATE TABLE system_auth.roles (
    role text PRIMARY KEY, can_login boolean, is_superuser boolean, member_of set<text>, salted_hash text
) WITH comment = 'one row for each role';

CREATE TABLE system.size_estimates (
    keyspace_name text, table_name text, range_start text, range_end text, mean_partition_size bigint, partitions_count bigint,
    PRIMARY KEY (keyspace_name, table_name, range_start, range_end)
) WITH comment = 'the partitions in each of this node''s primary ranges' AND gc_grace_seconds = 0;

CREATE TABLE system.table_estimates (
    keyspace_name text, table_name text, range_type text, range_start text, range_end text, mean_partition_size bigint,
    partitions_count bigint,
    PRIMARY KEY (keyspace_name, table_name, range_type, range_start, range_end)
) WITH comment = 'the partitions in each of this node''s primary ranges, in the cluster and in its datacenter' AND gc_grace_seconds = 0;

CREATE TABLE system.top_partitions (
    keyspace_name text, table_name text, top_type text, last_update timestamp, top frozen<list<frozen<tuple<text, bigint>>>>,
    PRIMARY KEY (keyspace_name, table_name, top_type)
) WITH comment = 'the partitions on this node with the most bytes and tombstones' AND gc_grace_seconds = 0;

CREATE TABLE system_schema.aggregates (
    keyspace_name text, aggregate_name text, argument_types frozen<list<text>>, final_func text, initcond text,
    return_type text, state_func text, state_type text,
    PRIMARY KEY (keyspace_name, aggregate_name, argument_types)
) WITH comment = 'one row for each user-defined aggregate';

CREATE TABLE system_schema.column_masks (
    keyspace_name text, table_name text, column_name text, function_argument_nulls frozen<list<boolean>>,
    function_argument_types frozen<list<text>>, function_argument_values frozen<list<text>>, function_keyspace text,
    function_name text,
    PRIMARY KEY (keyspace_name, table_name, column_name)
) WITH comment = 'one row for each masked column';

CREATE TABLE system_schema.columns (
    keyspace_name text, table_name text, column_name text, clustering_order text, column_name_bytes blob, kind text,
    position int, type text,
    PRIMARY KEY (keyspace_name, table_name, column_name)
) WITH comment = 'one row for each column';

CREATE TABLE system_schema.dropped_columns (
    keyspace_name text, table_name text, column_name text, dropped_time timestamp, kind text, type text,
    PRIMARY KEY (keyspace_name, table_name, column_name)
) WITH comment = 'one row for each column that was ever dropped';

CREATE TABLE system_schema.functions (
    keyspace_name text, function_name text, argument_types frozen<list<text>>, argument_names frozen<list<text>>,
    body text, called_on_null_input boolean, language text, return_type text,
    PRIMARY KEY (keyspace_name, function_name, argument_types)
) WITH comment = 'one row for each user-defined function';

CREATE TABLE system_schema.indexes (
    keyspace_name text, table_name text, index_name text, kind text, options frozen<map<text, text>>,
    PRIMARY KEY (keyspace_name, table_name, index_name)
) WITH comment = 'one row for each index';

CREATE TABLE system_schema.keyspaces (
    keyspace_name text PRIMARY KEY, durable_writes boolean, replication frozen<map<text, text>>
) WITH comment = 'one row for each keyspace';

CREATE TABLE system_schema.tables (
    keyspace_name text, table_name text, flags frozen<set<text>>, id uuid,
    additional_write_policy text, allow_auto_snapshot boolean, bloom_filter_fp_chance double,
    caching frozen<map<text, text>>, cdc boolean, comment text, compaction frozen<map<text, text>>,
    compression frozen<map<text, text>>, crc_check_chance double, dclocal_read_repair_chance double,
    default_time_to_live int, extensions frozen<map<text, blob>>, gc_grace_seconds int, incremental_backups boolean,
    max_index_interval int, memtable text, memtable_flush_period_in_ms int, min_index_interval int, read_repair text,
    read_repair_chance double, speculative_retry text,
    PRIMARY KEY (keyspace_name, table_name)
) WITH comment = 'one row for each table';

CREATE TABLE system_schema.triggers (
    keyspace_name text, table_name text, trigger_name text, options frozen<map<text, text>>,
    PRIMARY KEY (keyspace_name, table_name, trigger_name)
) WITH comment = 'one row for each trigger';

CREATE TABLE system_schema.types (
    keyspace_name text, type_name text, field_names frozen<list<text>>, field_types frozen<list<text>>,
    PRIMARY KEY (keyspace_name, type_name)
) WITH comment = 'one row for each user type';

CREATE TABLE system_schema.views (
    keyspace_name text, view_name text, base_table_id uuid, base_table_name text, id uuid,
    include_all_columns boolean, where_clause text,
    additional_write_policy text, allow_auto_snapshot boolean, bloom_filter_fp_chance double,
    caching frozen<map<text, text>>, cdc boolean, comment text, compaction frozen<map<text, text>>,
    compression frozen<map<text, text>>, crc_check_chance double, dclocal_read_repair_chance double,
    default_time_to_live int, extensions frozen<map<text, blob>>, gc_grace_seconds int, incremental_backups boolean,
    max_index_interval int, memtable text, memtable_flush_period_in_ms int, min_index_interval int, read_repair text,
    read_repair_chance double, speculative_retry text,
    PRIMARY KEY (keyspace_name, view_name)
) WITH comment = 'one row for each materialized view';

-- Cassandra's views of tables take both names as the partition key, and filter unasked. This key serves the same queries.

CREATE TABLE system_views.coordinator_read_latency (
    keyspace_name text, table_name text, count bigint, max_ms double, p50th_ms double, p99th_ms double, per_second double,
    PRIMARY KEY (keyspace_name, table_name)
) WITH comment = 'the reads that this node coordinated';

CREATE TABLE system_views.coordinator_scan_latency (
    keyspace_name text, table_name text, count bigint, max_ms double, p50th_ms double, p99th_ms double, per_second double,
    PRIMARY KEY (keyspace_name, table_name)
) WITH comment = 'the scans that this node coordinated';

CREATE TABLE system_views.coordinator_write_latency (
    keyspace_name text, table_name text, count bigint, max_ms double, p50th_ms double, p99th_ms double, per_second double,
    PRIMARY KEY (keyspace_name, table_name)
) WITH comment = 'the writes that this node coordinated';

CREATE TABLE system_views.disk_usage (
    keyspace_name text, table_name text, mebibytes bigint,
    PRIMARY KEY (keyspace_name, table_name)
) WITH comment = 'the space in SSTables';

CREATE TABLE system_views.gossip_info (
    address inet, port int, dc text, host_id text, load text, rack text, up boolean,
    PRIMARY KEY (address, port)
) WITH comment = 'the members of the cluster, with the bytes on the disk of each that answers';

CREATE TABLE system_views.local_read_latency (
    keyspace_name text, table_name text, count bigint, max_ms double, p50th_ms double, p99th_ms double, per_second double,
    PRIMARY KEY (keyspace_name, table_name)
) WITH comment = 'the reads of this node''s own copy';

CREATE TABLE system_views.local_scan_latency (
    keyspace_name text, table_name text, count bigint, max_ms double, p50th_ms double, p99th_ms double, per_second double,
    PRIMARY KEY (keyspace_name, table_name)
) WITH comment = 'the scans of this node''s own copy';

CREATE TABLE system_views.local_write_latency (
    keyspace_name text, table_name text, count bigint, max_ms double, p50th_ms double, p99th_ms double, per_second double,
    PRIMARY KEY (keyspace_name, table_name)
) WITH comment = 'the writes of this node''s own copy';

CREATE TABLE system_views.max_partition_size (
    keyspace_name text, table_name text, mebibytes bigint,
    PRIMARY KEY (keyspace_name, table_name)
) WITH comment = 'the largest partition on this node';

CREATE TABLE system_views.partition_cells (
    keyspace_name text, table_name text, count bigint, last_update timestamp, max bigint, mean double, min bigint,
    p50th bigint, p75th bigint, p95th bigint, p98th bigint, p99th bigint,
    PRIMARY KEY (keyspace_name, table_name)
) WITH comment = 'the cells in the partitions on this node';

CREATE TABLE system_views.partition_sizes (
    keyspace_name text, table_name text, count bigint, last_update timestamp, max bigint, mean double, min bigint,
    p50th bigint, p75th bigint, p95th bigint, p98th bigint, p99th bigint,
    PRIMARY KEY (keyspace_name, table_name)
) WITH comment = 'the bytes in the partitions on this node';

CREATE TABLE system_views.rows_per_read (
    keyspace_name text, table_name text, count bigint, max double, p50th double, p99th double,
    PRIMARY KEY (keyspace_name, table_name)
) WITH comment = 'the live rows that a local read met';

CREATE TABLE system_views.sstables_per_read (
    keyspace_name text, table_name text, count bigint, max double, p50th double, p99th double,
    PRIMARY KEY (keyspace_name, table_name)
) WITH comment = 'the SSTables that a sample of local reads looked into';

CREATE TABLE system_views.tombstones_per_read (
    keyspace_name text, table_name text, count bigint, max double, p50th double, p99th double,
    PRIMARY KEY (keyspace_name, table_name)
) WITH comment = 'the tombstones that a local read met';

CREATE TABLE system_virtual_schema.columns (
    keyspace_name text, table_name text, column_name text, clustering_order text, column_name_bytes blob, kind text,
    position int, type text,
    PRIMARY KEY (keyspace_name, table_name, column_name)
) WITH comment = 'one row for each column of a virtual table';

CREATE TABLE system_virtual_schema.keyspaces (
    keyspace_name text PRIMARY KEY
) WITH comment = 'one row for each virtual keyspace';

CREATE TABLE system_virtual_schema.tables (
    keyspace_name text, table_name text, comment text,
    PRIMARY KEY (keyspace_name, table_name)
) WITH comment = 'one row for each virtual table';

CREATE TABLE system."IndexInfo" (
    table_name text, index_name text, value blob, PRIMARY KEY (table_name, index_name)
) WITH comment = 'the indexes that are built, by keyspace';

CREATE TABLE system.built_views (
    keyspace_name text, view_name text, status_replicated boolean, PRIMARY KEY (keyspace_name, view_name)
) WITH comment = 'the views that are built';

CREATE TABLE system_distributed.view_build_status (
    keyspace_name text, view_name text, host_id uuid, status text, PRIMARY KEY ((keyspace_name, view_name), host_id)
) WITH comment = 'whether each view is built, which is the same on every node';

CREATE TABLE system_traces.events (
    session_id uuid, event_id timeuuid, activity text, source inet, source_elapsed int, source_port int, thread text,
    PRIMARY KEY (session_id, event_id)
) WITH comment = 'the steps of traced requests' AND gc_grace_seconds = 0;

CREATE TABLE system_traces.sessions (
    session_id uuid PRIMARY KEY, client inet, command text, coordinator inet, coordinator_port int, duration int,
    parameters map<text, text>, request text, started_at timestamp
) WITH comment = 'traced requests' AND gc_grace_seconds = 0;
