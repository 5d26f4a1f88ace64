/*
 * mirror.c
 *		Keeping a mirror current: what to ask the server next, and what to make
 *		of its reply.
 *
 * A poll does not say whether a hash belongs to a name that was taken or to one
 * that was freed.  We add it to the filter and forget that it is taken, which
 * leaves the name to the database in either case.
 */
#include <stdlib.h>

#include "core/client/local.h"

#define PIECE_BYTES (1024 * 1024)

/* Follow another server after so many replies in a row from it. */
#define MAX_STRANGERS 30

static char *
lasting_string(NcName text)
{
	return memcpy(nc_alloc_lasting((uint64_t) text.length + 1), text.bytes,
				  text.length);
}

static void
replace_string(char **string, char *replacement)
{
	free(*string);
	*string = replacement;
}

static void
free_policy(NcLocalPolicy *policy)
{
	if (policy == NULL)
		return;
	for (int i = 0; i < policy->ncopies; i++)
		free(policy->copies[i].filter.data);
	nc_pool_free(policy->memory);
}

/* Frees all that a mirror has from the server, so that it starts afresh. */
void
nc_mirror_forget(NcClient *client)
{
	free_policy(client->policy);
	client->policy = NULL;
	client->is_current = false;
	client->must_describe = true;
	replace_string(&client->cursor, NULL);
	nc_taken_clear(&client->taken);
}

static uint64_t
bytes_left(const NcFilterCopy *copy)
{
	return nc_shape_bytes(copy->filter.shape) - copy->loaded;
}

static NcFilterCopy *
first_unfinished(const NcLocalPolicy *policy)
{
	for (int i = 0; i < policy->ncopies; i++)
	{
		if (bytes_left(&policy->copies[i]) > 0)
			return &policy->copies[i];
	}
	return NULL;
}

/* Returns the numbers of the unfinished filters, as an SQL array. */
static const char *
unfinished_numbers(const NcLocalPolicy *policy)
{
	NcBuffer numbers = {0};

	for (int i = 0; policy != NULL && i < policy->ncopies; i++)
	{
		if (bytes_left(&policy->copies[i]) > 0)
			nc_buffer_append(&numbers,
							 nc_name_of_string(nc_sprintf(
								 "%s%d", numbers.length > 0 ? "," : "", i)));
	}
	return nc_sprintf("{%s}", nc_buffer_finish(&numbers).bytes);
}

static void
put_number(NcBuffer *json, uint64_t number)
{
	nc_json_put(json, NULL, nc_sprintf("%llu", (unsigned long long) number));
}

/* Chooses a request.  During a download, two polls never follow each other. */
NcRequest
nc_mirror_next_request(NcClient *client, bool poll_is_due)
{
	NcFilterCopy *copy =
		client->must_describe ? NULL : first_unfinished(client->policy);
	NcBuffer arguments = {0};

	if (client->must_describe)
		client->request = NC_REQUEST_DESCRIBE;
	else if (copy == NULL || client->must_poll ||
			 (poll_is_due && client->request != NC_REQUEST_POLL))
		client->request = NC_REQUEST_POLL;
	else
		client->request = NC_REQUEST_READ;
	client->reading = copy;
	client->awaits_result = true;

	nc_json_put_string(&arguments, NULL, client->cursor);
	if (client->request == NC_REQUEST_DESCRIBE)
		nc_json_put_string(&arguments, NULL,
						   unfinished_numbers(client->policy));
	if (client->request == NC_REQUEST_READ)
	{
		put_number(&arguments, copy - client->policy->copies);
		put_number(&arguments, copy->loaded);
		put_number(&arguments, NC_MIN(bytes_left(copy), PIECE_BYTES));
	}
	nc_reply = nc_json_end_array(&arguments);
	return client->request;
}

/*
 * Descriptions
 */

/* Moves the filters that are kept, which have no shape yet, to a new policy. */
static void
keep_filters(NcLocalPolicy *policy, NcLocalPolicy *old)
{
	for (int i = 0; old != NULL && i < old->ncopies; i++)
	{
		for (int j = 0; j < policy->ncopies; j++)
		{
			NcFilterCopy *copy = &policy->copies[j];

			if (copy->id != old->copies[i].id || copy->filter.shape.blocks != 0)
				continue;
			*copy = old->copies[i];
			old->copies[i].filter.data = NULL;
			break;
		}
	}
}

/*
 * Replaces the mirror's policy.  The cursor is set last, so after a failure we
 * start afresh.
 */
static NcProgress
adopt(NcClient *client, NcLocalPolicy *policy, NcName cursor)
{
	policy->memory = nc_pool_keep();
	keep_filters(policy, client->policy);
	free_policy(client->policy);
	client->policy = policy;
	replace_string(&client->cursor, NULL);

	for (int i = 0; i < policy->ncopies; i++)
		nc_require_valid_result(policy->copies[i].filter.shape.blocks != 0);
	client->cursor = lasting_string(cursor);
	client->must_describe = client->must_poll = false;
	client->strangers = 0;
	return first_unfinished(policy) != NULL ? NC_MIRROR_MUST_DOWNLOAD :
											  NC_MIRROR_LOADING;
}

/* Counts a reply from another server.  False once we should follow that one. */
static bool
bears_with_stranger(NcClient *client)
{
	client->strangers = NC_MIN(client->strangers + 1, MAX_STRANGERS);
	return client->strangers < MAX_STRANGERS;
}

static NcProgress
put_off(NcClient *client, NcProgress progress, NcName detail)
{
	client->detail = lasting_string(detail);
	return progress;
}

static NcProgress
take_description(NcClient *client, NcName text)
{
	NcJson json = nc_json_parse(text);
	NcName state = nc_json_text(nc_json_find(json, "state"));
	NcJson cursor = nc_json_find(json, "cursor");
	int64_t core;

	replace_string(&client->detail, NULL);
	nc_require_valid_result(nc_is_valid_text(text) && state.length > 0);
	if (!nc_json_integer(nc_json_find(json, "core"), &core) ||
		core != NC_CORE_VERSION)
		return put_off(
			client, NC_MIRROR_UNSUPPORTED,
			nc_name_of_string(
				"the client and the server's namecheck library judge names by different versions; install the same release of both"));
	if (nc_json_is_true(nc_json_find(json, "other_server")) &&
		bears_with_stranger(client))
		return NC_MIRROR_OTHER_SERVER;
	if (!nc_name_equal(state, nc_name_of_string("ready")))
		return put_off(client,
					   nc_name_equal(state, nc_name_of_string("waiting")) ?
						   NC_MIRROR_WAITING :
						   NC_MIRROR_UNSUPPORTED,
					   nc_json_text(nc_json_find(json, "detail")));

	nc_require_valid_result(nc_json_type(cursor) == NC_JSON_STRING);
	return adopt(client, nc_policy_of_description(json), nc_json_text(cursor));
}

/*
 * Reads and polls
 */

static NcName
take_bytes(NcName *rest, uint64_t count)
{
	NcName taken = {rest->bytes, (int) count};

	nc_require_valid_result(count <= (uint64_t) rest->length);
	*rest = nc_name_after(*rest, taken.length);
	return taken;
}

/* Takes a little-endian number of up to 8 bytes. */
static uint64_t
take_number(NcName *rest, int bytes)
{
	uint64_t number = 0;

	memcpy(&number, take_bytes(rest, bytes).bytes, bytes);
	return number;
}

/* Allocates new filters.  Until then, the binding can refuse their size. */
static void
provide_bits(NcLocalPolicy *policy)
{
	for (int i = 0; i < policy->ncopies; i++)
	{
		NcFilter *filter = &policy->copies[i].filter;

		if (filter->data == NULL)
			filter->data = nc_alloc_lasting(nc_shape_bytes(filter->shape));
	}
}

/* Joins a piece of the bits with those that polls have set. */
static void
take_piece(NcFilterCopy *copy, NcName piece)
{
	char *bits = (char *) copy->filter.data + copy->loaded;

	nc_require_valid_result((uint64_t) piece.length ==
							NC_MIN(bytes_left(copy), PIECE_BYTES));
	for (int i = 0; i < piece.length; i++)
		bits[i] = (char) (bits[i] | piece.bytes[i]);
	copy->loaded += piece.length;
}

static void
note_change(NcClient *client, NcFilterCopy *copy, uint64_t hash)
{
	nc_filter_add(&copy->filter, hash);
	if (copy->era != 0)
		nc_taken_forget(&client->taken, nc_taken_key(copy, hash));
}

static char *
lasting_hex(NcName bytes)
{
	char *digits = nc_alloc_lasting(2 * (uint64_t) bytes.length + 1);

	for (size_t i = 0; i < (size_t) bytes.length; i++)
	{
		digits[2 * i] = "0123456789abcdef"[bytes.bytes[i] >> 4 & 15];
		digits[2 * i + 1] = "0123456789abcdef"[bytes.bytes[i] & 15];
	}
	return digits;
}

/* Applies a poll, after making sure that all of it is there. */
static void
take_changes(NcClient *client, NcName reply)
{
	const NcLocalPolicy *policy = client->policy;
	NcName cursor = take_bytes(&reply, take_number(&reply, 4));
	NcName rest = reply;

	for (int i = 0; i < policy->ncopies; i++)
		take_bytes(&rest, 8 * (take_number(&rest, 4) + 1));
	nc_require_valid_result(rest.length == 0);

	for (int i = 0; i < policy->ncopies; i++)
	{
		NcFilterCopy *copy = &policy->copies[i];
		uint64_t count = take_number(&reply, 4);
		uint64_t era = take_number(&reply, 8);

		/* A new copy starts with no era, so it too gets here. */
		if (era != copy->era)
			nc_taken_clear(&client->taken);
		copy->era = era;
		while (count-- > 0)
			note_change(client, copy, take_number(&reply, 8));
	}
	replace_string(&client->cursor, lasting_hex(cursor));
}

/* Reacts to a reply that is not NC_CURRENT. */
static NcProgress
take_refusal(NcClient *client, uint64_t status)
{
	nc_require_valid_result(status <= NC_OTHER_SERVER);

	/*
	 * After a restart, the server serves no read until a poll.  But repeat a
	 * read first, or a balancer that alternates would give us only the polls.
	 */
	client->must_poll = client->request == NC_REQUEST_POLL ||
						client->strangers >= MAX_STRANGERS / 2;
	if (status == NC_OTHER_SERVER && bears_with_stranger(client))
		return NC_MIRROR_OTHER_SERVER;
	if (status == NC_OUT_OF_DATE)
		client->strangers = 0;
	client->is_current = false;
	client->must_describe = true;
	return NC_MIRROR_LOADING;
}

NcProgress
nc_mirror_take_result(NcClient *client, NcName result)
{
	uint64_t status;

	nc_require_valid_result(client->is_mirror && client->awaits_result);
	client->awaits_result = false;
	if (client->request == NC_REQUEST_DESCRIBE)
		return take_description(client, result);

	nc_require_valid_result(take_number(&result, 1) == NC_MIRROR_PROTOCOL);
	status = take_number(&result, 1);
	if (status != NC_CURRENT)
		return take_refusal(client, status);
	client->strangers = 0;
	provide_bits(client->policy);
	if (client->request == NC_REQUEST_READ)
	{
		take_piece(client->reading, result);
		return NC_MIRROR_LOADING;
	}

	take_changes(client, result);
	client->must_poll = false;
	client->is_current = first_unfinished(client->policy) == NULL;
	return client->is_current ? NC_MIRROR_CURRENT : NC_MIRROR_LOADING;
}

/*
 * What the client itself learns
 */

static const NcFilterCopy *
copy_in_era(const NcLocalPolicy *policy, uint64_t era)
{
	for (int i = 0; policy != NULL && era != 0 && i < policy->ncopies; i++)
	{
		if (policy->copies[i].era == era)
			return &policy->copies[i];
	}
	return NULL;
}

/*
 * Remembers a token's names, if it is of an era that we are following.  Returns
 * true if the first is remembered, which is the one that was asked for.
 */
bool
nc_mirror_take_token(NcClient *client, int ticket, NcName token)
{
	const NcFilterCopy *copy =
		copy_in_era(client->policy, take_number(&token, 8));
	bool is_remembered;

	if (copy == NULL)
		return false;
	is_remembered =
		nc_taken_add(&client->taken, nc_taken_key(copy, take_number(&token, 8)),
					 ticket, true);
	while (token.length > 0)
		nc_taken_add(&client->taken, nc_taken_key(copy, take_number(&token, 8)),
					 ticket, false);
	return is_remembered;
}

/* Treats a name as if a poll had brought it.  False if that is not possible. */
bool
nc_mirror_leave_to_database(NcClient *client, NcName name, NcName scope)
{
	const NcLocalPolicy *policy = client->policy;
	NcScopeHashes hashes;

	if (!client->is_mirror || !client->is_current ||
		name.length > NC_MIN(policy->column_length, NC_MAX_MIRRORED_BYTES) ||
		!(policy->is_utf8 ? nc_is_valid_text(name) : nc_is_ascii(name)) ||
		!nc_hash_scope(policy, scope, &hashes))
		return false;

	for (int i = 0; i < policy->nsources; i++)
	{
		NcHashed hashed;

		if (!nc_hash_name(policy, &policy->sources[i], name, &hashes, &hashed))
			return false;
		note_change(client, hashed.routes[0].copy, hashed.row);
	}
	return true;
}
