\set ECHO none
SET client_min_messages = warning;
DROP SCHEMA app CASCADE;
DELETE FROM namecheck_data.namecheck_rule;
DELETE FROM namecheck_data.namecheck_reservation;
DELETE FROM namecheck_data.namecheck_word;
DELETE FROM namecheck_data.namecheck_option;
DELETE FROM namecheck_data.namecheck_hold;
