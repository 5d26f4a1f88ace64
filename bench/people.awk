# People who look for a name.  people.sh runs this on a word list, in the C
# locale, with the variables "script", "names", "checks", "tenants" and "folder".
#
# A person draws a tenant and a word, both by Zipf's law, and tries the word.
# While the name is taken, they try the word with a number or a second word.

# Park and Miller's generator, which gives the same numbers in every awk.
function random() {
	seed = seed * 48271 % 2147483647
	return seed / 2147483647
}

# A number from 1 to n, whose chance is about proportional to its inverse.
function zipf(n) {
	return int(exp(random() * log(n + 1)))
}

function in_own_digits(number,    text) {
	for (text = ""; number > 0; number = int(number / 10))
		text = digit[number % 10] text
	return text
}

function variant(first,    choice) {
	choice = random()
	if (choice < 0.5)
		return first in_own_digits(zipf(9999))
	return first (choice < 0.7 ? "" : choice < 0.85 ? "." : "_") word[zipf(words)]
}

# Plays one person, and returns the tenant and the name that they found free.
# If "file" is not empty, each try goes there.
function visit(file,    tenant, first, row) {
	tenant = zipf(tenants) "\t"
	first = word[zipf(words)]
	for (row = tenant first; ; row = tenant variant(first)) {
		if (file != "" && tries++ < checks)
			print row "\t" (row in taken ? "t" : "f") >file
		if (!(row in taken))
			return row
	}
}

BEGIN {
	seed = 20240229
	is_persian = script == "persian"
	for (i = 0; i < 10; i++)
		digit[i] = is_persian ? sprintf("\333%c", 176 + i) : i
	letters = is_persian ? "^(\330[\241-\272]|\331[\201-\210\276]|\332[\206\230\251\257]|\333\214)+$" : "^[a-z]+$"
	letter_bytes = is_persian ? 2 : 1
}

# Takes the words of 3 to 12 letters, and shuffles them as they come.
{
	sub(/[\/\r].*/, "")
	$0 = tolower($0)
	if ($0 ~ letters && length >= 3 * letter_bytes && length <= 12 * letter_bytes && !seen[$0]++) {
		place = 1 + int(random() * ++words)
		word[words] = word[place]
		word[place] = $0
	}
}

END {
	for (i = 0; i < 400; i++)
		print word[words - i] >(folder "/blocked")
	for (i = 0; i < names; i++) {
		row = visit("")
		taken[row]
		print row >(folder "/taken")
	}
	while (tries < checks)
		visit(folder "/typed")
}
