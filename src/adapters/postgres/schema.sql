-- A shared ledger. The application's role reads the tables, and writes only through the functions.
-- Advisory locks have the class 2003134068, "weft": 1 is the log's, 2 the leases', 3 creation's.

-- An administrator may have made it, for a role that cannot.
DO $$ BEGIN
    IF to_regnamespace('weftlog') IS NULL THEN
        CREATE SCHEMA weftlog;
    END IF;
END $$;

CREATE TABLE weftlog.ledger (
    schema_version integer NOT NULL,
    -- Binds an approval to an unmasked call. It cannot sign a checkpoint.
    digest_key bytea NOT NULL,
    restored_at bigint,
    textless_through bigint,
    -- Raised to make a commit that has to reach the standby.
    confirmations bigint NOT NULL DEFAULT 0
);

CREATE TABLE weftlog.events (
    seq bigint PRIMARY KEY,
    hash bytea NOT NULL,
    raw bytea NOT NULL,
    -- Random. Two hosts can make the very same events, and only one of them has appended those.
    attempt bigint NOT NULL
);

CREATE TABLE weftlog.texts (
    seq bigint PRIMARY KEY,
    texts bytea NOT NULL
);

CREATE TABLE weftlog.verifier_keys (key text PRIMARY KEY);

CREATE TABLE weftlog.leases (
    name text PRIMARY KEY,
    host text NOT NULL,
    -- Null once it is released.
    holder bigint,
    expires_at timestamptz NOT NULL,
    file bytea
);

CREATE FUNCTION weftlog.millis(moment timestamptz) RETURNS bigint
LANGUAGE sql STABLE AS $$ SELECT (date_part('epoch', moment) * 1000)::bigint $$;

-- The varint at a place in an event's bytes, and the place after it. See schema/format.md.
CREATE FUNCTION weftlog.varint(raw bytea, place integer, OUT value bigint, OUT after integer)
LANGUAGE plpgsql IMMUTABLE AS $$
DECLARE
    first integer := get_byte(raw, place);
    width integer := CASE WHEN first < 251 THEN 0 ELSE 2 << (first - 251) END;
BEGIN
    value := CASE WHEN width = 0 THEN first ELSE 0 END;
    FOR byte IN REVERSE width..1 LOOP
        value := value << 8 | get_byte(raw, place + byte);
    END LOOP;
    after := place + 1 + width;
END $$;

-- Removes the texts that a recorded `text.erased` names, and no others. It reads the event itself.
CREATE FUNCTION weftlog.erase_texts(erasure bigint) RETURNS void
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    -- Joining it to nothing unpacks it once, and not for each byte.
    raw bytea := (SELECT it.raw || ''::bytea FROM weftlog.events it WHERE it.seq = erasure);
    field record;
    place integer;
    named bigint[] := '{}';
BEGIN
    IF raw IS NULL THEN
        RAISE 'there is no event %', erasure;
    END IF;
    field := weftlog.varint(raw, 0);
    field := weftlog.varint(raw, field.after + 32 * field.value::integer);  -- seq
    field := weftlog.varint(raw, field.after);                              -- recorded_at
    field := weftlog.varint(raw, field.after);                              -- 0 for an input
    IF field.value = 0 THEN
        field := weftlog.varint(raw, field.after);                          -- actor
        place := field.after + field.value::integer + 1;                    -- past source
        place := CASE get_byte(raw, place) WHEN 0 THEN place + 1            -- past at
                 ELSE (weftlog.varint(raw, place + 1)).after END;
        IF get_byte(raw, place) = 0 THEN                                    -- past key
            place := place + 1;
        ELSE
            field := weftlog.varint(raw, place + 1);
            place := field.after + field.value::integer;
        END IF;
        field := weftlog.varint(raw, place + 1);                            -- fact
    END IF;
    IF place IS NULL OR field.value <> 18 THEN
        RAISE 'event % is no erasure', erasure;
    END IF;
    field := weftlog.varint(raw, field.after);
    FOR item IN 1..field.value LOOP
        field := weftlog.varint(raw, field.after);
        named[item] := field.value;
    END LOOP;
    DELETE FROM weftlog.texts WHERE seq = ANY (named) AND seq < erasure;
END $$;

-- Appends events if the head is the expected one, and the host's idea of the time is right.
-- Sent again after a lost reply, it finds its attempt and makes one more commit, since finding it does
-- not show that the standby has it. With no events, it makes that commit for the expected head.
CREATE FUNCTION weftlog.append(
    expected_seq bigint, expected_hash bytea, own_attempt bigint, believed_millis bigint,
    hashes bytea[], raws bytea[], salted bytea[], erasures bigint[]
) RETURNS boolean
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    -- As an expression it costs less than PERFORM, which starts the executor.
    turn text := pg_advisory_xact_lock(2003134068, 1);
    head_seq bigint;
    head_hash bytea;
    erasure bigint;
BEGIN
    SELECT seq, hash INTO head_seq, head_hash FROM weftlog.events ORDER BY seq DESC LIMIT 1;
    IF coalesce(head_seq, 0) <> expected_seq OR head_hash <> expected_hash THEN
        IF NOT EXISTS (SELECT FROM weftlog.events WHERE seq = expected_seq + 1 AND attempt = own_attempt) THEN
            RETURN false;
        END IF;
    ELSIF abs(weftlog.millis(statement_timestamp()) - believed_millis) > 5000 THEN
        RETURN false;
    ELSIF cardinality(raws) = 1 AND cardinality(erasures) = 0 THEN
        -- The usual commit, for which the general statement takes longer to start than to run.
        INSERT INTO weftlog.events VALUES (expected_seq + 1, hashes[1], raws[1], own_attempt);
        IF salted[1] IS NOT NULL THEN
            INSERT INTO weftlog.texts VALUES (expected_seq + 1, salted[1]);
        END IF;
        RETURN true;
    ELSIF cardinality(raws) > 0 THEN
        WITH given AS (
            SELECT expected_seq + place AS seq, hash, raw, texts
            FROM unnest(hashes, raws, salted) WITH ORDINALITY AS it (hash, raw, texts, place)
        ), with_text AS (
            INSERT INTO weftlog.texts SELECT seq, texts FROM given WHERE texts IS NOT NULL
        )
        INSERT INTO weftlog.events SELECT seq, hash, raw, own_attempt FROM given;
        FOREACH erasure IN ARRAY erasures LOOP
            PERFORM weftlog.erase_texts(erasure);
        END LOOP;
        RETURN true;
    END IF;
    UPDATE weftlog.ledger SET confirmations = confirmations + 1;
    RETURN true;
END $$;

CREATE FUNCTION weftlog.add_verifier_key(new_key text) RETURNS void
LANGUAGE sql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
    INSERT INTO weftlog.verifier_keys VALUES (new_key) ON CONFLICT DO NOTHING
$$;

-- Takes all of the leases or none. It gives no row for none, and else the first one's file.
CREATE FUNCTION weftlog.take_leases(
    names text[], own_host text, new_holder bigint, millis bigint, takes_expired boolean
) RETURNS SETOF bytea
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    PERFORM pg_advisory_xact_lock(2003134068, 2);
    IF EXISTS (
        SELECT FROM weftlog.leases
        WHERE name = ANY (names) AND holder IS NOT NULL AND host <> own_host
            AND (expires_at > clock_timestamp() OR NOT takes_expired)
    ) THEN
        RETURN;
    END IF;
    INSERT INTO weftlog.leases (name, host, holder, expires_at)
    SELECT unnest(names), own_host, new_holder, clock_timestamp() + millis * interval '1 ms'
    ON CONFLICT (name) DO UPDATE
    SET host = excluded.host, holder = excluded.holder, expires_at = excluded.expires_at;
    RETURN QUERY SELECT file FROM weftlog.leases WHERE name = names[1];
END $$;

-- Says how many leases the holder still has. One that has expired is still its own until it is taken.
CREATE FUNCTION weftlog.renew_leases(own_holder bigint, millis bigint, new_file bytea) RETURNS bigint
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    renewed bigint;
BEGIN
    PERFORM pg_advisory_xact_lock(2003134068, 2);
    UPDATE weftlog.leases
    SET expires_at = clock_timestamp() + millis * interval '1 ms', file = coalesce(new_file, file)
    WHERE holder = own_holder;
    GET DIAGNOSTICS renewed = ROW_COUNT;
    RETURN renewed;
END $$;

CREATE FUNCTION weftlog.release_leases(own_holder bigint) RETURNS void
LANGUAGE sql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
    UPDATE weftlog.leases SET holder = NULL WHERE holder = own_holder
$$;

REVOKE ALL ON ALL FUNCTIONS IN SCHEMA weftlog FROM PUBLIC;
-- The owner could grant these to itself again, so this only stops a slip.
REVOKE UPDATE, DELETE, TRUNCATE ON weftlog.events FROM CURRENT_USER;
REVOKE UPDATE, TRUNCATE ON weftlog.texts FROM CURRENT_USER;
