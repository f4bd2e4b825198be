-- What the application asks. No query needs ALLOW FILTERING.

-- Q1. The user with an email address, by a global index.
SELECT id, name FROM accounts.users WHERE email = 'two@example.org';

-- Q2. That user's old address finds no one.
SELECT id, name FROM accounts.users WHERE email = 'user2@example.com';

-- Q3. A company's users with any of their columns, by a global index.
SELECT name, country, joined FROM accounts.users WHERE company = 'Example Freight';

-- Q4. A company's directory, by a view.
SELECT name, email FROM accounts.users_by_company WHERE company = 'Sample Foods';

-- Q5. A country's users who joined since a date, by two local indexes.
SELECT name, joined FROM accounts.users WHERE country = 'gb' AND joined >= '2030-01-01';

-- Q6. All of a country's users, by a view.
SELECT name FROM accounts.users_by_country WHERE country = 'GB';
