-- Made-up users. The application writes only this table.

INSERT INTO accounts.users (id, email, name, country, company, joined)
    VALUES (00000000-0000-4000-8000-000000000001, 'user1@example.com', 'User One', 'GB', 'Example Freight', '2029-03-01');
INSERT INTO accounts.users (id, email, name, country, company, joined)
    VALUES (00000000-0000-4000-8000-000000000002, 'user2@example.com', 'User Two', 'GB', 'Sample Foods', '2030-01-15');
INSERT INTO accounts.users (id, email, name, country, company, joined)
    VALUES (00000000-0000-4000-8000-000000000003, 'user3@example.com', 'User Three', 'FR', 'Example Freight', '2030-02-20');
INSERT INTO accounts.users (id, email, name, country, company, joined)
    VALUES (00000000-0000-4000-8000-000000000004, 'user4@example.com', 'User Four', 'JP', 'Example Freight', '2029-11-05');
INSERT INTO accounts.users (id, email, name, country, joined)
    VALUES (00000000-0000-4000-8000-000000000005, 'user5@example.com', 'User Five', 'GB', '2030-04-10');
INSERT INTO accounts.users (id, email, name, country, company, joined)
    VALUES (00000000-0000-4000-8000-000000000006, 'user6@example.com', 'User Six', 'FR', 'Sample Foods', '2029-07-30');

-- Indexes and views follow a change of address, a change of employer and a closed account.
UPDATE accounts.users SET email = 'two@example.org' WHERE id = 00000000-0000-4000-8000-000000000002;
UPDATE accounts.users SET company = 'Sample Foods' WHERE id = 00000000-0000-4000-8000-000000000004;
DELETE FROM accounts.users WHERE id = 00000000-0000-4000-8000-000000000006;
