#!/usr/bin/env bash
#
# How many ordinary English and Persian names would be refused as look-alikes?
#
# The names are the words of two lists, lowered and made distinct; words with
# anything but letters and non-joiners are left out.  A second set has every 200th
# word with each number from 1 to 200, in the language's digits.
#
# A name counts as refused if it resembles an earlier one, as the audit reports
# it.  Release 1.1 refused every name with an earlier one's skeleton.  Spellings
# that differ only in non-joiners are one word, and are counted once.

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
CREATE TABLE words AS
SELECT *, row_number() OVER (PARTITION BY language ORDER BY word) AS place
FROM (SELECT DISTINCT language, replace(namecheck_case_fold(word), U&'\200C', '') COLLATE "C" AS word
      FROM listed WHERE word ~ '^[a-zA-Z\u00C0-\u024F\u0621-\u06D3\u200C]+$') distinct_words;

CREATE TABLE names (list text, name text COLLATE "C", UNIQUE (list, name));
INSERT INTO names SELECT language, word FROM words;
INSERT INTO names
SELECT language || ' with numbers',
       word || CASE language WHEN 'Persian' THEN translate(number, '0123456789', '۰۱۲۳۴۵۶۷۸۹') ELSE number END
FROM words, generate_series(1, 200) i, CAST(i AS text) number
WHERE place % 200 = 0;

SELECT namecheck_watch('names', 'name') \gset
CREATE TABLE pairs AS
SELECT detail -> 'scope' ->> 'list' AS list, name, detail ->> 'other_name' AS other FROM namecheck_audit();

SELECT list, count(*) AS names,
       count(*) - count(DISTINCT username_skeleton(name, '._-')) AS refused_by_1_1,
       (SELECT count(*) FROM pairs WHERE pairs.list = names.list) AS refused_now
FROM names GROUP BY list ORDER BY list;

-- How many names a check has to compare with a name that is in the list, itself included.
SELECT list, round(sum(size * size) / sum(size), 3) AS mean_with_same_key, max(size) AS most
FROM (SELECT list, count(*) AS size FROM names GROUP BY list, username_lookalike_key(name)) keys
GROUP BY list ORDER BY list;

SELECT list, name AS refused, other AS for
FROM (SELECT *, row_number() OVER (PARTITION BY list ORDER BY md5(name)) AS n FROM pairs) numbered
WHERE n <= 8;
SQL
