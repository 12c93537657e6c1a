-- The installation's settings and event catalog, and the options of portal links.

CREATE TABLE postern.settings (
    only_row         boolean PRIMARY KEY DEFAULT true CHECK (only_row),
    default_contract text NOT NULL DEFAULT 'deewan',
    contracts        jsonb NOT NULL DEFAULT '[]', -- empty: all contracts
    brand_name       text NOT NULL DEFAULT '',
    logo             text NOT NULL DEFAULT '', -- a data URL
    logo_hash        text NOT NULL DEFAULT '',
    accent_color     text NOT NULL DEFAULT '',
    portal_origins   jsonb NOT NULL DEFAULT '[]',
    version          integer NOT NULL DEFAULT 1,
    updated_by       text NOT NULL DEFAULT ''
);
INSERT INTO postern.settings DEFAULT VALUES;

-- example and schema are text, which keeps the order of members and the spelling of numbers. '' means none.
CREATE TABLE postern.catalog_entries (
    name        text COLLATE "C" PRIMARY KEY,
    description text NOT NULL,
    example     text NOT NULL,
    schema      text NOT NULL,
    deprecated  boolean NOT NULL,
    created_by_apply boolean NOT NULL DEFAULT false,
    version     integer NOT NULL,
    updated_by  text NOT NULL
);

-- Emitted names that the catalog lacks, each with one site that has such an event. A periodic job maintains them.
CREATE TABLE postern.uncatalogued_names (
    name    text COLLATE "C" PRIMARY KEY,
    site_id bigint NOT NULL
);
CREATE TABLE postern.catalog_scan (
    only_row     boolean PRIMARY KEY DEFAULT true CHECK (only_row),
    next_site_id bigint NOT NULL DEFAULT 0
);
INSERT INTO postern.catalog_scan DEFAULT VALUES;

ALTER TABLE postern.one_time_links
    ADD return_url text NOT NULL DEFAULT '', ADD locale text NOT NULL DEFAULT '', ADD embed boolean NOT NULL DEFAULT false;
ALTER TABLE postern.sessions
    ADD return_url text NOT NULL DEFAULT '', ADD locale text NOT NULL DEFAULT '', ADD embed boolean NOT NULL DEFAULT false;
