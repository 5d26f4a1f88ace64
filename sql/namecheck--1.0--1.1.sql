\echo Use "ALTER EXTENSION namecheck UPDATE" to load this file. \quit
