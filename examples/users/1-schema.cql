-- One table of users, found in four ways besides their id.

-- One replica suits the single node that this example runs on. Use three in production.
-- sibyl:ignore under-replicated
CREATE KEYSPACE IF NOT EXISTS accounts
    WITH replication = {'class': 'NetworkTopologyStrategy', 'datacenter1': 1};

CREATE TABLE IF NOT EXISTS accounts.users (
    id uuid PRIMARY KEY,
    email text,
    name text,
    country text,
    company text,
    joined date
);

-- Global indexes suit a value that few users share. A look-up asks that value's
-- replicas and then the rows', however large the cluster is.
CREATE INDEX IF NOT EXISTS users_email ON accounts.users (email);
CREATE INDEX IF NOT EXISTS users_company ON accounts.users (company);

-- Local indexes suit a value that many share, and ranges. A query visits the
-- ring until its page is full.
CREATE INDEX IF NOT EXISTS users_country ON accounts.users (country)
    USING 'sai' WITH OPTIONS = {'case_sensitive': 'false'};
CREATE INDEX IF NOT EXISTS users_joined ON accounts.users (joined) USING 'sai';

-- A view copies the columns that it selects, so a list comes from one partition.
CREATE MATERIALIZED VIEW IF NOT EXISTS accounts.users_by_company AS
    SELECT company, id, name, email FROM accounts.users
    WHERE company IS NOT NULL AND id IS NOT NULL
    PRIMARY KEY (company, id);

-- A country's users share a partition, which suits up to some 100,000 of them.
CREATE MATERIALIZED VIEW IF NOT EXISTS accounts.users_by_country AS
    SELECT country, id, name FROM accounts.users
    WHERE country IS NOT NULL AND id IS NOT NULL
    PRIMARY KEY (country, id);
