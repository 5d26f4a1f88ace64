-- Made by pg_dump under namecheck 1.1, after setup-1.1.sql.  Keep it as it is.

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

CREATE EXTENSION IF NOT EXISTS namecheck WITH SCHEMA public;

COMMENT ON EXTENSION namecheck IS 'user name availability, rules and holds, made fast by a Bloom filter';

SET default_tablespace = '';

SET default_table_access_method = heap;

CREATE TABLE public.blogs (
    name text
);

ALTER TABLE public.blogs OWNER TO bob;

CREATE TABLE public.decoys (
    name text
);

ALTER TABLE public.decoys OWNER TO eve;

CREATE TABLE public.orgs (
    name text NOT NULL
)
PARTITION BY HASH (name);

ALTER TABLE public.orgs OWNER TO alice;

CREATE TABLE public.orgs_0 (
    name text NOT NULL
);

ALTER TABLE public.orgs_0 OWNER TO alice;

CREATE TABLE public.orgs_1 (
    name text NOT NULL
);

ALTER TABLE public.orgs_1 OWNER TO alice;

CREATE TABLE public.players (
    id integer NOT NULL,
    realm integer,
    name text
);

ALTER TABLE public.players OWNER TO alice;

CREATE TABLE public.shops (
    name text
);

ALTER TABLE public.shops OWNER TO alice;

CREATE TABLE public.users (
    id integer NOT NULL,
    name text
);

ALTER TABLE public.users OWNER TO alice;

ALTER TABLE ONLY public.orgs ATTACH PARTITION public.orgs_0 FOR VALUES WITH (modulus 2, remainder 0);

ALTER TABLE ONLY public.orgs ATTACH PARTITION public.orgs_1 FOR VALUES WITH (modulus 2, remainder 1);

COPY public.blogs (name) FROM stdin;
bobs
\.

COPY public.decoys (name) FROM stdin;
eves
\.

COPY public.namecheck_hold (namespace, key, kind, scope, holder, expires_at, pattern) FROM stdin;
default	6c5b964d9473ac1a	n	0	\N	\N	\N
default	75ea0819b3dc9d25	g	0	\\x56eaf5d5ed2f0e1176c703978d14cf8e	\N	\N
default	85a65594cdd7cf11	g	0	\\x56eaf5d5ed2f0e1176c703978d14cf8e	\N	\N
default	cfff016e6a20f0cc	g	0	\\x56eaf5d5ed2f0e1176c703978d14cf8e	\N	sys*
game	f03b2787dcf986ed	n	0	\N	\N	\N
default	cfc94d82d558d7f1	h	0	\\x29e5cc903c131a0bf6b8aec966d28044	2999-01-01 00:00:00+00	\N
default	cfc94d82d558d7f0	h	0	\\x29e5cc903c131a0bf6b8aec966d28044	2999-01-01 00:00:00+00	\N
default	ddc2ea14d2462f66	c	0	\\x6b11db6e94396f71efd6c41349029cd4	2999-01-01 00:00:00+00	\N
default	65397da4c54a48e9	c	0	\\x6b11db6e94396f71efd6c41349029cd4	2999-01-01 00:00:00+00	\N
default	4dd2b98cbef8a0e4	c	0	\N	2999-01-01 00:00:00+00	\N
default	4dd2b98cbef8a0e5	c	0	\N	2999-01-01 00:00:00+00	\N
game	e94d371af6623970	c	-5095323307824340741	\\x2b594a28a093cec23f1521a52396062c	2999-01-01 00:00:00+00	\N
game	a32e84f2fddb611a	h	-5095323307824340741	\\xa0d497cd200bbd4205fbe7dc9e0d5160	2999-01-01 00:00:00+00	\N
\.

COPY public.namecheck_option (namespace, option, value) FROM stdin;
default	exclusive	on
default	lookalikes	on
default	cooldown	1 day
default	pattern	\\D.*
game	cooldown	1 day
shared	owners	alice, bob
\.

COPY public.namecheck_reservation (namespace, name, expires_at) FROM stdin;
default	admin	\N
default	sys*	\N
\.

COPY public.namecheck_rule (namespace, min_length, max_length, alphabet, separators) FROM stdin;
shared	3	30	a-z0-9	._-
\.

COPY public.namecheck_word (namespace, word, kind) FROM stdin;
default	toad	word
\.

COPY public.orgs_0 (name) FROM stdin;
\.

COPY public.orgs_1 (name) FROM stdin;
acme
\.

COPY public.players (id, realm, name) FROM stdin;
1	1	chloé
\.

COPY public.shops (name) FROM stdin;
\.

COPY public.users (id, name) FROM stdin;
3	other
1	renamed
\.

ALTER TABLE ONLY public.blogs
    ADD CONSTRAINT blogs_name_key UNIQUE (name);

ALTER TABLE ONLY public.decoys
    ADD CONSTRAINT decoys_name_key UNIQUE (name);

ALTER TABLE ONLY public.orgs
    ADD CONSTRAINT orgs_pkey PRIMARY KEY (name);

ALTER TABLE ONLY public.orgs_0
    ADD CONSTRAINT orgs_0_pkey PRIMARY KEY (name);

ALTER TABLE ONLY public.orgs_1
    ADD CONSTRAINT orgs_1_pkey PRIMARY KEY (name);

ALTER TABLE ONLY public.players
    ADD CONSTRAINT players_pkey PRIMARY KEY (id);

ALTER TABLE ONLY public.players
    ADD CONSTRAINT players_realm_name_key UNIQUE (realm, name);

ALTER TABLE ONLY public.shops
    ADD CONSTRAINT shops_name_key UNIQUE (name);

ALTER TABLE ONLY public.users
    ADD CONSTRAINT users_pkey PRIMARY KEY (id);

CREATE INDEX orgs_username_skeleton_idx ON ONLY public.orgs USING btree (public.username_skeleton(name, '._-'::text));

CREATE INDEX orgs_0_username_skeleton_idx ON public.orgs_0 USING btree (public.username_skeleton(name, '._-'::text));

CREATE INDEX orgs_1_username_skeleton_idx ON public.orgs_1 USING btree (public.username_skeleton(name, '._-'::text));

CREATE UNIQUE INDEX users_lower_idx ON public.users USING btree (lower(name));

CREATE INDEX users_username_skeleton_idx ON public.users USING btree (public.username_skeleton(name, '._-'::text));

ALTER INDEX public.orgs_pkey ATTACH PARTITION public.orgs_0_pkey;

ALTER INDEX public.orgs_username_skeleton_idx ATTACH PARTITION public.orgs_0_username_skeleton_idx;

ALTER INDEX public.orgs_pkey ATTACH PARTITION public.orgs_1_pkey;

ALTER INDEX public.orgs_username_skeleton_idx ATTACH PARTITION public.orgs_1_username_skeleton_idx;

CREATE TRIGGER lookalike_namecheck_orgs_name_row AFTER INSERT OR UPDATE ON public.orgs FOR EACH ROW EXECUTE FUNCTION public.namecheck_trigger('2', 'default', 'name', 'fold=lower', 'skeletons=on');

ALTER TABLE public.orgs ENABLE ALWAYS TRIGGER lookalike_namecheck_orgs_name_row;

CREATE TRIGGER lookalike_namecheck_orgs_name_truncate AFTER TRUNCATE ON public.orgs FOR EACH STATEMENT EXECUTE FUNCTION public.namecheck_trigger('2', 'default', 'name', 'fold=lower', 'skeletons=on');

CREATE TRIGGER lookalike_namecheck_users_name_row AFTER INSERT OR UPDATE ON public.users FOR EACH ROW EXECUTE FUNCTION public.namecheck_trigger('2', 'default', 'name', 'skeletons=on');

ALTER TABLE public.users ENABLE ALWAYS TRIGGER lookalike_namecheck_users_name_row;

CREATE TRIGGER lookalike_namecheck_users_name_truncate AFTER TRUNCATE ON public.users FOR EACH STATEMENT EXECUTE FUNCTION public.namecheck_trigger('2', 'default', 'name', 'skeletons=on');

CREATE TRIGGER namecheck_blogs_name_row AFTER INSERT OR UPDATE ON public.blogs FOR EACH ROW EXECUTE FUNCTION public.namecheck_trigger('1', 'shared', 'name');

ALTER TABLE public.blogs ENABLE ALWAYS TRIGGER namecheck_blogs_name_row;

CREATE TRIGGER namecheck_blogs_name_truncate AFTER TRUNCATE ON public.blogs FOR EACH STATEMENT EXECUTE FUNCTION public.namecheck_trigger('1', 'shared', 'name');

CREATE TRIGGER namecheck_decoys_name_row AFTER INSERT OR UPDATE ON public.decoys FOR EACH ROW EXECUTE FUNCTION public.namecheck_trigger('1', 'shared', 'name');

ALTER TABLE public.decoys ENABLE ALWAYS TRIGGER namecheck_decoys_name_row;

CREATE TRIGGER namecheck_decoys_name_truncate AFTER TRUNCATE ON public.decoys FOR EACH STATEMENT EXECUTE FUNCTION public.namecheck_trigger('1', 'shared', 'name');

CREATE TRIGGER namecheck_orgs_name_row AFTER INSERT OR DELETE OR UPDATE ON public.orgs FOR EACH ROW EXECUTE FUNCTION public.namecheck_trigger('2', 'default', 'name', 'fold=lower', 'deletes=on');

ALTER TABLE public.orgs ENABLE ALWAYS TRIGGER namecheck_orgs_name_row;

CREATE TRIGGER namecheck_orgs_name_truncate AFTER TRUNCATE ON public.orgs FOR EACH STATEMENT EXECUTE FUNCTION public.namecheck_trigger('2', 'default', 'name', 'fold=lower', 'deletes=on');

CREATE TRIGGER namecheck_players_name_row AFTER INSERT OR DELETE OR UPDATE ON public.players FOR EACH ROW EXECUTE FUNCTION public.namecheck_trigger('2', 'game', 'name', 'deletes=on');

ALTER TABLE public.players ENABLE ALWAYS TRIGGER namecheck_players_name_row;

CREATE TRIGGER namecheck_players_name_truncate AFTER TRUNCATE ON public.players FOR EACH STATEMENT EXECUTE FUNCTION public.namecheck_trigger('2', 'game', 'name', 'deletes=on');

CREATE TRIGGER namecheck_shops_name_row AFTER INSERT OR UPDATE ON public.shops FOR EACH ROW EXECUTE FUNCTION public.namecheck_trigger('1', 'shared', 'name');

ALTER TABLE public.shops ENABLE ALWAYS TRIGGER namecheck_shops_name_row;

CREATE TRIGGER namecheck_shops_name_truncate AFTER TRUNCATE ON public.shops FOR EACH STATEMENT EXECUTE FUNCTION public.namecheck_trigger('1', 'shared', 'name');

CREATE TRIGGER namecheck_users_name_row AFTER INSERT OR DELETE OR UPDATE ON public.users FOR EACH ROW EXECUTE FUNCTION public.namecheck_trigger('2', 'default', 'name', 'deletes=on');

ALTER TABLE public.users ENABLE ALWAYS TRIGGER namecheck_users_name_row;

CREATE TRIGGER namecheck_users_name_truncate AFTER TRUNCATE ON public.users FOR EACH STATEMENT EXECUTE FUNCTION public.namecheck_trigger('2', 'default', 'name', 'deletes=on');

GRANT CREATE ON SCHEMA public TO alice;
GRANT CREATE ON SCHEMA public TO bob;
GRANT CREATE ON SCHEMA public TO eve;

GRANT SELECT ON TABLE public.blogs TO alice;

