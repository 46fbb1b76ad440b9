create table users (
  id integer primary key,
  name text not null unique,
  password_hash text not null,
  display_name text not null,
  bio text not null default '',
  theme text not null default 'light',
  digest integer not null default 1
);
create table sessions (token text primary key, user_id integer not null references users);
create table tasks (
  id integer primary key autoincrement,
  user_id integer not null references users,
  title text not null,
  done integer not null default 0
);
create table steps (
  id integer primary key autoincrement,
  task_id integer not null references tasks on delete cascade,
  text text not null
);
create table projects (
  id integer primary key autoincrement,
  user_id integer not null references users,
  name text not null,
  archived integer not null default 0,
  position integer not null
);
create table contacts (
  id integer primary key autoincrement,
  user_id integer not null references users,
  name text not null,
  email text not null
);
create table notes (
  id integer primary key autoincrement,
  user_id integer not null references users,
  title text not null,
  body text not null
);

-- Both passwords are correct-horse-9, hashed by scrypt with the user's name as the salt.
insert into users (name, display_name, bio, password_hash) values
  ('qa-alice', 'Alice', 'Tests things', 'f5a50cf7a8262b33994a5c01e5fcd5707d8d066fbad0ca6e'),
  ('real-bob', 'Bob', 'Ships things', 'c1bc5e7dca0d9c6b4796e3ad00ba7cbfde60a63c8de3b4c4');
insert into tasks (user_id, title, done) values
  (1, 'Write the plan', 0), (1, 'Book a room', 1), (1, 'Order lunch', 0), (2, 'Close the year', 0);
insert into steps (task_id, text) values (1, 'Outline'), (1, 'Review'), (4, 'Count the stock');
insert into projects (user_id, name, archived, position) values
  (1, 'Website', 0, 0), (1, 'Handbook', 0, 1), (1, 'Launch', 1, 2), (2, 'Audit', 0, 0);
insert into contacts (user_id, name, email) values
  (1, 'Printer', 'print@example.test'), (1, 'Caterer', 'food@example.test'), (1, 'Venue', 'hall@example.test'),
  (2, 'Bank', 'bank@example.test');
insert into notes (user_id, title, body) values
  (1, 'Agenda', 'Start at nine'), (1, 'Ideas', 'A shorter form'), (1, 'Budget', 'Still open'), (2, 'Ledger', 'Private');
