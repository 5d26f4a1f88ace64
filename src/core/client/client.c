/*
 * client.c
 *		The functions of client.h, which unpack their arguments and call the
 *		other files.
 */
#include <stdlib.h>

#include "core/client/local.h"

char *
nc_client_buffer(int size)
{
	static char *buffer;
	static int capacity;

	NC_ENTER(NULL);
	if (buffer == NULL || size > capacity)
	{
		char *larger = nc_alloc_lasting(NC_MAX(size, 0));

		free(buffer);
		buffer = larger;
		capacity = size;
	}
	return buffer;
}

const char *
nc_client_reply(void)
{
	return nc_reply.bytes;
}

int
nc_client_reply_length(void)
{
	return nc_reply.length;
}

NcClient *
nc_client_policy(const char *json, int length)
{
	NcClient *client;

	NC_ENTER(NULL);
	client = nc_alloc(1, sizeof(NcClient));
	client->policy = nc_policy_of_document((NcName){json, length});
	client->is_current = true;
	client->policy->memory = nc_pool_keep();
	return client;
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

void
nc_client_free(NcClient *client)
{
	if (client == NULL)
		return;
	if (!client->is_mirror)
	{
		/* The client itself is in this pool. */
		nc_pool_free(client->policy->memory);
		return;
	}
	nc_mirror_forget(client);
	free(client->detail);
	free(client);
}

int
nc_client_info(NcClient *client)
{
	static const NcLocalPolicy none;
	const NcLocalPolicy *policy;
	NcBuffer patterns;
	NcBuffer json;
	uint64_t bytes;
	uint64_t loaded;

	NC_ENTER(NC_FAILED);
	policy = client->policy != NULL ? client->policy : &none;
	patterns = json = (NcBuffer){0};
	bytes = loaded = 0;
	for (int i = 0; i < policy->patterns.length; i++)
		nc_json_put_string(&patterns, NULL,
						   ((NcPattern *) policy->patterns.items[i])->source);
	for (int i = 0; i < policy->ncopies; i++)
	{
		bytes += nc_shape_bytes(policy->copies[i].filter.shape);
		loaded += policy->copies[i].loaded;
	}

	nc_json_put(&json, "patterns", nc_json_end_array(&patterns).bytes);
	nc_json_put_string(&json, "conditions", policy->conditions);
	nc_json_put_string(&json, "detail", client->detail);
	nc_json_put_string(&json, "language",
					   policy->language != NULL ? policy->language : "");
	nc_json_put(&json, "bytes", nc_sprintf("%llu", (unsigned long long) bytes));
	nc_json_put(&json, "missing",
				nc_sprintf("%llu", (unsigned long long) (bytes - loaded)));
	nc_json_put(&json, "remembered", nc_sprintf("%d", client->taken.count));
	nc_buffer_append_byte(&json, '}');
	nc_reply = nc_buffer_finish(&json);
	return 0;
}

int
nc_client_check(NcClient *client, const char *name, int name_length,
				const char *scope, int scope_length, const char *language,
				int language_length, int flags)
{
	NC_ENTER(NC_FAILED);
	return nc_local_check(client, (NcName){name, name_length},
						  (NcName){scope, scope_length},
						  (NcName){language, language_length}, flags);
}

int
nc_client_normalize(NcClient *client, const char *name, int name_length)
{
	NC_ENTER(NC_FAILED);
	if (!nc_local_can_word(client, (NcName){name, name_length}))
		return NC_ANSWER_UNKNOWN;

	/* The result may be part of the argument, which need not last. */
	nc_reply = nc_normalize(client->policy->rules, (NcName){name, name_length});
	nc_reply.bytes = nc_string_of(nc_reply);
	return NC_ANSWER_IN_REPLY;
}

int
nc_client_suggest(NcClient *client, const char *name, int name_length,
				  const char *scope, int scope_length, const char *language,
				  int language_length, int count, uint32_t seed)
{
	NC_ENTER(NC_FAILED);
	return nc_local_suggest(client, (NcName){name, name_length},
							(NcName){scope, scope_length},
							(NcName){language, language_length}, count, seed);
}

int
nc_client_verdict(int answer, const char *language, int language_length)
{
	static const NcVerdict taken = {.reason = NC_TAKEN, .layer = NC_BY_INDEX};
	static const NcVerdict available = {.layer = NC_BY_FILTER};

	NC_ENTER(NC_FAILED);
	nc_reply = nc_verdict_json(
		answer == NC_ANSWER_TAKEN ? &taken : &available, (NcName){"", 0},
		nc_string_of((NcName){language, language_length}), NULL, false);
	return 0;
}

int
nc_mirror_request(NcClient *client, int poll_is_due)
{
	NC_ENTER(NC_FAILED);
	return nc_mirror_next_request(client, poll_is_due != 0);
}

int
nc_mirror_feed(NcClient *client, const char *result, int length)
{
	NC_ENTER(NC_FAILED);
	return nc_mirror_take_result(client, (NcName){result, length});
}

int
nc_mirror_ticket(NcClient *client)
{
	return nc_taken_ticket(&client->taken);
}

int
nc_mirror_remember(NcClient *client, int ticket, const char *token, int length)
{
	NC_ENTER(NC_FAILED);
	return nc_mirror_take_token(client, ticket, (NcName){token, length});
}

int
nc_mirror_doubt(NcClient *client, const char *name, int name_length,
				const char *scope, int scope_length)
{
	NC_ENTER(NC_FAILED);
	return nc_mirror_leave_to_database(client, (NcName){name, name_length},
									   (NcName){scope, scope_length});
}
