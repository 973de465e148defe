CREATE TABLE accounts (
    id      text PRIMARY KEY,
    balance bigint NOT NULL,
    fence   bigint NOT NULL DEFAULT 0 -- the highest token that has been here
);
