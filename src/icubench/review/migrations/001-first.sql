-- One review. It holds no path, so it can move with its folder.

PRAGMA application_id = 0x69637562;  -- "icub"

-- What must be the same each time the review is opened.
CREATE TABLE settings (
    name TEXT PRIMARY KEY,
    value TEXT NOT NULL  -- JSON
);

-- What there is to review is fixed at the start, so a later icubench asks the same questions.
CREATE TABLE items (
    id INTEGER PRIMARY KEY,
    view TEXT NOT NULL,
    subject TEXT NOT NULL,
    title TEXT NOT NULL,
    content TEXT NOT NULL  -- JSON
);

-- The coordinator and the present team. Whoever leaves loses their row, and keeps their answers.
CREATE TABLE people (
    name TEXT PRIMARY KEY,
    secret TEXT NOT NULL UNIQUE
);

CREATE TABLE assignments (
    person TEXT NOT NULL REFERENCES people (name),
    item INTEGER NOT NULL REFERENCES items (id),
    PRIMARY KEY (person, item)
);

CREATE TABLE answers (
    person TEXT NOT NULL,
    item INTEGER NOT NULL REFERENCES items (id),
    version INTEGER NOT NULL,
    done INTEGER NOT NULL,
    body TEXT NOT NULL,  -- JSON
    saved_at TEXT NOT NULL DEFAULT (strftime('%Y-%m-%dT%H:%M:%SZ', 'now')),
    PRIMARY KEY (person, item, version)
);

CREATE TRIGGER answers_stay BEFORE DELETE ON answers
BEGIN SELECT raise(ABORT, 'answers are append-only'); END;

CREATE TRIGGER answers_stay_the_same BEFORE UPDATE ON answers
BEGIN SELECT raise(ABORT, 'answers are append-only'); END;

-- Beside max(), SQLite takes the other columns from the row that holds the maximum.
CREATE VIEW latest AS
SELECT person, item, max(version) AS version, done, body, saved_at
FROM answers
GROUP BY person, item;
