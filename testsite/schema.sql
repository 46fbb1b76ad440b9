CREATE TABLE users (
  name         TEXT PRIMARY KEY,
  admin        INTEGER NOT NULL,
  display_name TEXT NOT NULL,
  bio          TEXT NOT NULL,
  timezone     TEXT NOT NULL,
  newsletter   INTEGER NOT NULL,
  topics       TEXT NOT NULL, -- comma-separated
  status       TEXT NOT NULL
);
INSERT INTO users VALUES
  ('qa-alice',  0, 'Alice Tester', 'Checks the billing pages.', 'Europe/London',    1, 'billing,product', 'Available'),
  ('qa-bob',    0, 'Bob Tester',   '',                          'America/New_York', 0, 'security',        'Available'),
  ('qa-root',   1, 'Root Tester',  'Administers staging.',      'UTC',              0, '',                'Available'),
  ('real-rita', 0, 'Rita',         'Not a test account.',       'Asia/Tokyo',       1, 'billing',         'In a meeting');

CREATE TABLE sessions (
  token    TEXT PRIMARY KEY,
  user     TEXT NOT NULL,
  verified INTEGER NOT NULL, -- 0 between the password and the code
  csrf     TEXT NOT NULL,
  flash    TEXT NOT NULL
);

CREATE TABLE workspace (
  id       INTEGER PRIMARY KEY,
  name     TEXT NOT NULL,
  owner    TEXT NOT NULL,
  features TEXT NOT NULL, -- comma-separated
  regions  TEXT NOT NULL, -- comma-separated
  logo     TEXT NOT NULL  -- the upload's name and SHA-256
);
INSERT INTO workspace VALUES (1, 'Ledgerly Staging', 'qa-root', 'reminders', 'europe,americas', '');

CREATE TABLE customers (
  id    INTEGER PRIMARY KEY AUTOINCREMENT,
  name  TEXT NOT NULL,
  email TEXT NOT NULL,
  tier  TEXT NOT NULL,
  note  TEXT NOT NULL
);
INSERT INTO customers VALUES
  (101, 'Test Bakery',     'bakery@example.com',  'free',       'Pays by card'),
  (102, 'Test Garage',     'garage@example.com',  'pro',        ''),
  (103, 'Test Florist',    'florist@example.com', 'free',       'Closed on Mondays'),
  (201, 'Harbour Freight', 'freight@example.com', 'enterprise', 'Not test data');

CREATE TABLE invoices (
  id       INTEGER PRIMARY KEY,
  customer TEXT NOT NULL,
  cents    INTEGER NOT NULL,
  status   TEXT NOT NULL
);
INSERT INTO invoices VALUES
  (1, 'Test Bakery',     12000,  'draft'),
  (2, 'Test Garage',     48050,  'sent'),
  (3, 'Harbour Freight', 990000, 'draft');

CREATE TABLE outbox (
  id      INTEGER PRIMARY KEY AUTOINCREMENT,
  invoice INTEGER NOT NULL,
  sender  TEXT NOT NULL,
  message TEXT NOT NULL
);

PRAGMA user_version = 1;
