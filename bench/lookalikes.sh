#!/usr/bin/env bash
#
# How many ordinary English and Persian words share a skeleton with another?
#
# Words are made distinct as a lower() index would make them, and those with
# anything but letters and non-joiners are left out.  The last column counts
# only the words that differ by more than non-joiners.

# shellcheck source=scripts/lib/common.sh
source "$(dirname "$0")/../scripts/lib/common.sh"

english=/usr/share/dict/american-english
persian=/usr/share/hunspell/fa_IR.dic

nc_prepare "$english:wamerican" "$persian:myspell-fa"
nc_start lookalikes
export PGCLIENTENCODING=UTF8

psql -Xq -c 'CREATE EXTENSION namecheck' -c 'CREATE TABLE listed (language text, word text)'
{
	sed 's/^/English\t/' "$english"
	sed '1d; s,/.*,,; s/^/Persian\t/' "$persian"
} | tr -d '\r' | psql -Xq -c 'COPY listed FROM STDIN'

psql -Xq -v ON_ERROR_STOP=1 <<'SQL'
SELECT namecheck_set_rules() \gset
CREATE TABLE groups AS
SELECT language, array_agg(word ORDER BY word) AS words,
       count(DISTINCT replace(word, U&'\200C', '')) > 1 AS visibly
FROM (SELECT DISTINCT language, username_normalize(word) COLLATE "C" AS word FROM listed
      WHERE word ~ '^[a-zA-Z\u00C0-\u024F\u0621-\u06D3\u200C]+$') words
GROUP BY language, username_skeleton(word);

SELECT language, sum(size) AS words, count(*) FILTER (WHERE size > 1) AS groups,
       sum(size) FILTER (WHERE size > 1) AS colliding,
       round(100.0 * sum(size) FILTER (WHERE size > 1) / sum(size), 3) AS percent,
       sum(size) FILTER (WHERE visibly) AS beyond_non_joiners
FROM groups, cardinality(words) size GROUP BY language ORDER BY language;

SELECT language, words AS examples
FROM (SELECT *, row_number() OVER (PARTITION BY language ORDER BY md5(words::text)) AS n
      FROM groups WHERE visibly) numbered
WHERE n <= 8;
SQL
