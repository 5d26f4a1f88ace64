/*
 * mirror.c
 *		Keeping a mirror current: choosing the next request to the server, and
 *		applying its result.
 *
 * A poll does not say whether a hash belongs to a name that was taken or to a
 * name that was freed.  So we both add the hash to the filter and remove it
 * from the set of taken names.  The next check of that name then asks the
 * database, which is right in either case.
 */
#include <stdlib.h>

#include "core/client/local.h"

#define PIECE_BYTES (1024 * 1024)

/* We switch to another server after this many consecutive replies from it. */
#define MAX_OTHER_SERVER_REPLIES 30

/* Copies a text to a C string that the caller must free(). */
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

/* Frees a policy and its filters.  Accepts NULL. */
void
nc_policy_free(NcLocalPolicy *policy)
{
	if (policy == NULL)
		return;
	for (int i = 0; i < policy->ncopies; i++)
		free(policy->copies[i].filter.data);
	nc_pool_free(policy->memory);
}

NcClient *
nc_client_mirror(int taken_bytes)
{
	NcClient *client;

	NC_ENTER(NULL);
	client = nc_alloc_lasting(sizeof(NcClient));
	client->is_mirror = client->must_describe = true;
	nc_taken_limit(&client->taken, taken_bytes);
	return client;
}

static uint64_t
bytes_left(const NcFilterCopy *copy)
{
	return nc_shape_bytes(copy->filter.shape) - copy->loaded;
}

/* Returns the first filter that has not been downloaded in full, or NULL. */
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

/* Returns the indexes of the unfinished filters, as an SQL array literal. */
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

/*
 * Chooses the next request.  During a download, poll_is_due is ignored if the
 * last request was a poll, so that polls cannot starve the download.
 */
int
nc_mirror_request(NcClient *client, int poll_is_due)
{
	NcBuffer *arguments;
	NcFilterCopy *copy;

	NC_ENTER(NC_FAILED);
	arguments = nc_json_begin("[]");
	copy = client->must_describe ? NULL : first_unfinished(client->policy);

	if (client->must_describe)
		client->request = NC_REQUEST_DESCRIBE;
	else if (copy == NULL || client->must_poll ||
			 (poll_is_due && client->request != NC_REQUEST_POLL))
		client->request = NC_REQUEST_POLL;
	else
		client->request = NC_REQUEST_READ;
	client->reading = copy;
	client->awaits_result = true;

	nc_json_add_string(arguments, NULL, client->cursor);
	if (client->request == NC_REQUEST_DESCRIBE)
		nc_json_add_string(arguments, NULL, unfinished_numbers(client->policy));
	if (client->request == NC_REQUEST_READ)
	{
		nc_json_add_int(arguments, NULL, copy - client->policy->copies);
		nc_json_add_int(arguments, NULL, (int64_t) copy->loaded);
		nc_json_add_int(arguments, NULL,
						(int64_t) NC_MIN(bytes_left(copy), PIECE_BYTES));
	}
	nc_reply = nc_buffer_finish(arguments);
	return client->request;
}

/*
 * Descriptions
 */

/*
 * Moves the filters that the server told us to keep from the old policy to the
 * new one.  read_filters() in description.c has left their shapes zero.
 */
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
 * Replaces the mirror's policy.  The cursor is set last, so that after a
 * failure the mirror has no cursor and starts afresh.
 */
static NcProgress
adopt(NcClient *client, NcLocalPolicy *policy, NcName cursor)
{
	policy->memory = nc_pool_keep();
	keep_filters(policy, client->policy);
	nc_policy_free(client->policy);
	client->policy = policy;
	replace_string(&client->cursor, NULL);

	for (int i = 0; i < policy->ncopies; i++)
		nc_require_valid_result(policy->copies[i].filter.shape.blocks != 0);
	client->cursor = lasting_string(cursor);
	client->must_describe = client->must_poll = false;
	client->other_server_replies = 0;
	return first_unfinished(policy) != NULL ? NC_MIRROR_MUST_DOWNLOAD :
											  NC_MIRROR_LOADING;
}

/*
 * Counts a reply from another server.  Returns false once there have been so
 * many that we should follow that server.
 */
static bool
tolerates_other_server(NcClient *client)
{
	client->other_server_replies =
		NC_MIN(client->other_server_replies + 1, MAX_OTHER_SERVER_REPLIES);
	return client->other_server_replies < MAX_OTHER_SERVER_REPLIES;
}

/* Records why the mirror cannot be used, and returns "progress". */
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
		tolerates_other_server(client))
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

/* Takes "count" bytes off a binary reply, or fails if it is too short. */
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

/*
 * Allocates the bits of new filters.  We wait until the first read or poll, so
 * that the binding can refuse filters that are too large.
 */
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

/*
 * Merges a downloaded piece into a filter.  Polls may have set bits there
 * already, so we OR it in.
 */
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

/*
 * Applies the result of a poll, after validating its length, so that a
 * malformed result changes nothing.
 */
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

		/*
		 * Forget all taken names if the era has changed.  A new filter starts
		 * with era 0, so getting its first era counts as a change.
		 */
		if (era != copy->era)
			nc_taken_clear(&client->taken);
		copy->era = era;
		while (count-- > 0)
			note_change(client, copy, take_number(&reply, 8));
	}
	replace_string(&client->cursor, lasting_hex(cursor));
}

/* Handles a read or a poll whose status is not NC_CURRENT. */
static NcProgress
take_refusal(NcClient *client, uint64_t status)
{
	nc_require_valid_result(status <= NC_OTHER_SERVER);

	/*
	 * Decide whether to poll next.  A restarted server refuses reads until we
	 * poll it, so refused reads must lead to a poll in the end.  But we retry
	 * the read several times first.  If we polled at once, a load balancer that
	 * alternates between two servers could send every poll to our server and
	 * every read to the other.
	 */
	client->must_poll =
		client->request == NC_REQUEST_POLL ||
		client->other_server_replies >= MAX_OTHER_SERVER_REPLIES / 2;
	if (status == NC_OTHER_SERVER && tolerates_other_server(client))
		return NC_MIRROR_OTHER_SERVER;
	if (status == NC_OUT_OF_DATE)
		client->other_server_replies = 0;
	client->is_current = false;
	client->must_describe = true;
	return NC_MIRROR_LOADING;
}

int
nc_mirror_feed(NcClient *client, const char *result, int length)
{
	NcName rest = {result, length};
	uint64_t status;

	NC_ENTER(NC_FAILED);

	nc_require_valid_result(client->is_mirror && client->awaits_result);
	client->awaits_result = false;
	if (client->request == NC_REQUEST_DESCRIBE)
		return take_description(client, rest);

	nc_require_valid_result(take_number(&rest, 1) == NC_MIRROR_PROTOCOL);
	status = take_number(&rest, 1);
	if (status != NC_CURRENT)
		return take_refusal(client, status);
	client->other_server_replies = 0;
	provide_bits(client->policy);
	if (client->request == NC_REQUEST_READ)
	{
		take_piece(client->reading, rest);
		return NC_MIRROR_LOADING;
	}

	take_changes(client, rest);
	client->must_poll = false;
	client->is_current = first_unfinished(client->policy) == NULL;
	return client->is_current ? NC_MIRROR_CURRENT : NC_MIRROR_LOADING;
}

/* What the client learns from its own queries */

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
 * A token is an era, followed by the hashes of taken names.  The first hash is
 * the name that was checked, and the rest are its neighbours in the heap.  We
 * ignore a token whose era is not that of one of our filters.
 */
int
nc_mirror_remember(NcClient *client, int ticket, const char *token, int length)
{
	NcName rest = {token, length};
	const NcFilterCopy *copy;
	bool is_remembered;

	NC_ENTER(NC_FAILED);
	copy = copy_in_era(client->policy, take_number(&rest, 8));
	if (copy == NULL)
		return false;
	is_remembered =
		nc_taken_add(&client->taken, nc_taken_key(copy, take_number(&rest, 8)),
					 ticket, true);
	while (rest.length > 0)
		nc_taken_add(&client->taken, nc_taken_key(copy, take_number(&rest, 8)),
					 ticket, false);
	return is_remembered;
}

/* Treats the name as if a poll had reported a change to it in every source. */
int
nc_mirror_doubt(NcClient *client, const char *name, int name_length,
				const char *scope, int scope_length)
{
	const NcLocalPolicy *policy = client->policy;
	NcName text = {name, name_length};
	NcScopeHashes hashes;

	NC_ENTER(NC_FAILED);
	if (!client->is_mirror || !client->is_current ||
		text.length > NC_MIN(policy->column_length, NC_MAX_MIRRORED_BYTES) ||
		!(policy->is_utf8 ? nc_is_valid_text(text) : nc_is_ascii(text)) ||
		!nc_hash_scope(policy, (NcName){scope, scope_length}, &hashes))
		return false;

	for (int i = 0; i < policy->nsources; i++)
	{
		NcHashed hashed;

		if (!nc_hash_name(policy, &policy->sources[i], text, &hashes, &hashed))
			return false;
		note_change(client, hashed.routes[0].copy, hashed.row);
	}
	return true;
}
