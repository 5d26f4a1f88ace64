-- Made by "pg_dump --no-owner" under namecheck 1.0.  Keep it as it is.

SET statement_timeout = 0;
SET lock_timeout = 0;
SET idle_in_transaction_session_timeout = 0;
SET client_encoding = 'UTF8';
SET standard_conforming_strings = on;
SELECT pg_catalog.set_config('search_path', '', false);
SET check_function_bodies = false;
SET xmloption = content;
SET client_min_messages = warning;
SET row_security = off;

CREATE EXTENSION IF NOT EXISTS citext WITH SCHEMA public;

COMMENT ON EXTENSION citext IS 'data type for case-insensitive character strings';

CREATE EXTENSION IF NOT EXISTS namecheck WITH SCHEMA public;

COMMENT ON EXTENSION namecheck IS 'username availability checks from a Bloom filter in shared memory';

CREATE FUNCTION public.reason_for(name text) RETURNS text
    LANGUAGE sql
    RETURN (public.username_check(name)).reason;

SET default_tablespace = '';

SET default_table_access_method = heap;

CREATE TABLE public.emails (
    address text
);

CREATE TABLE public.filters (
    kind text NOT NULL,
    filter public.bloom
);

CREATE TABLE public.members (
    tenant integer,
    name text
)
PARTITION BY LIST (tenant);

CREATE TABLE public.members_1 (
    tenant integer,
    name text
);

CREATE TABLE public.members_rest (
    tenant integer,
    name text
);

CREATE TABLE public.teams (
    name public.citext
);

CREATE TABLE public.users (
    name text
);

CREATE VIEW public.wanted AS
 SELECT name.name,
    public.username_available(name.name) AS available
   FROM unnest('{alice,zoe}'::text[]) name(name);

ALTER TABLE ONLY public.members ATTACH PARTITION public.members_1 FOR VALUES IN (1);

ALTER TABLE ONLY public.members ATTACH PARTITION public.members_rest DEFAULT;

COPY public.emails (address) FROM stdin;
ann@example.com
\.

COPY public.filters (kind, filter) FROM stdin;
text	\\x4e43424601010902010000000a000000000000007b14ae47e17a843f00000000000000000000000000000001000000000000002000000010000000800000000000000080000000000000000400001000000000200000000000000000
bigint	\\x4e43424601010903010000000a00000000000000fca9f1d24d62503f00000200000000000000000000000000000001000000050000000000010000008000000002800802040000000000000000000000001002000000000800004000
bytea	\\x4e43424601010902010000000a000000000000007b14ae47e17a843f00000000000000000000000200000000000000000100000000000000000000000000000000000000000000000000000000000000000000000000000000000000
uuid	\\x4e43424601010902010000000a000000000000007b14ae47e17a843f00000000000000000000000000002000000000000000000000080000000000000000000000000000000000000000000000000000000000000000000000000000
empty	\\x4e43424601010902010000000a000000000000007b14ae47e17a843f00000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000
\.

COPY public.members_1 (tenant, name) FROM stdin;
1	CAROL
\.

COPY public.members_rest (tenant, name) FROM stdin;
2	DAVE
\.

COPY public.namecheck_reservation (namespace, name, expires_at) FROM stdin;
default	admin	\N
default	root	\N
default	staff_*	\N
default	launch	2999-01-01 00:00:00+00
emails	postmaster@*	\N
default	lapsed	2001-01-01 00:00:00+00
\.

COPY public.namecheck_rule (namespace, min_length, max_length, alphabet, separators) FROM stdin;
default	3	12	a-z0-9	_
\.

COPY public.teams (name) FROM stdin;
Rovers
\.

COPY public.users (name) FROM stdin;
alice
bob
x
root
\.

ALTER TABLE ONLY public.filters
    ADD CONSTRAINT filters_pkey PRIMARY KEY (kind);

ALTER TABLE ONLY public.members
    ADD CONSTRAINT members_tenant_name_key UNIQUE (tenant, name);

ALTER TABLE ONLY public.members_1
    ADD CONSTRAINT members_1_tenant_name_key UNIQUE (tenant, name);

ALTER TABLE ONLY public.members_rest
    ADD CONSTRAINT members_rest_tenant_name_key UNIQUE (tenant, name);

ALTER TABLE ONLY public.teams
    ADD CONSTRAINT teams_name_key UNIQUE (name);

ALTER TABLE ONLY public.users
    ADD CONSTRAINT users_name_key UNIQUE (name);

CREATE UNIQUE INDEX emails_address ON public.emails USING btree (address);

ALTER INDEX public.members_tenant_name_key ATTACH PARTITION public.members_1_tenant_name_key;

ALTER INDEX public.members_tenant_name_key ATTACH PARTITION public.members_rest_tenant_name_key;

CREATE TRIGGER namecheck_emails_address_row AFTER INSERT OR DELETE OR UPDATE ON public.emails FOR EACH ROW EXECUTE FUNCTION public.namecheck_trigger('1', 'emails', 'address', 'index=emails_address', 'fold=lower', 'rate=0.001', 'capacity=50000', 'counting=on');

ALTER TABLE public.emails ENABLE ALWAYS TRIGGER namecheck_emails_address_row;

CREATE TRIGGER namecheck_emails_address_truncate AFTER TRUNCATE ON public.emails FOR EACH STATEMENT EXECUTE FUNCTION public.namecheck_trigger('1', 'emails', 'address', 'index=emails_address', 'fold=lower', 'rate=0.001', 'capacity=50000', 'counting=on');

CREATE TRIGGER namecheck_members_name_row AFTER INSERT OR UPDATE ON public.members FOR EACH ROW EXECUTE FUNCTION public.namecheck_trigger('1', 'members', 'name', 'fold=upper');

ALTER TABLE public.members ENABLE ALWAYS TRIGGER namecheck_members_name_row;

CREATE TRIGGER namecheck_members_name_truncate AFTER TRUNCATE ON public.members FOR EACH STATEMENT EXECUTE FUNCTION public.namecheck_trigger('1', 'members', 'name', 'fold=upper');

CREATE TRIGGER namecheck_teams_name_row AFTER INSERT OR UPDATE ON public.teams FOR EACH ROW EXECUTE FUNCTION public.namecheck_trigger('1', 'default', 'name');

ALTER TABLE public.teams ENABLE ALWAYS TRIGGER namecheck_teams_name_row;

CREATE TRIGGER namecheck_teams_name_truncate AFTER TRUNCATE ON public.teams FOR EACH STATEMENT EXECUTE FUNCTION public.namecheck_trigger('1', 'default', 'name');

CREATE TRIGGER namecheck_users_name_row AFTER INSERT OR UPDATE ON public.users FOR EACH ROW EXECUTE FUNCTION public.namecheck_trigger('1', 'default', 'name');

ALTER TABLE public.users ENABLE ALWAYS TRIGGER namecheck_users_name_row;

CREATE TRIGGER namecheck_users_name_truncate AFTER TRUNCATE ON public.users FOR EACH STATEMENT EXECUTE FUNCTION public.namecheck_trigger('1', 'default', 'name');
