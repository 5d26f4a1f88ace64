/*
 * client.c
 *		The functions of client.h that serve policies and mirrors alike.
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

void
nc_client_free(NcClient *client)
{
	if (client == NULL)
		return;
	nc_policy_free(client->policy);
	nc_taken_clear(&client->taken);
	free(client->cursor);
	free(client->detail);
	free(client);
}

int
nc_client_info(NcClient *client)
{
	static const NcLocalPolicy none;
	const NcLocalPolicy *policy =
		client->policy != NULL ? client->policy : &none;
	NcBuffer *patterns;
	NcBuffer *json;
	uint64_t bytes = 0;
	uint64_t loaded = 0;

	NC_ENTER(NC_FAILED);
	json = nc_json_begin("{}");
	patterns = nc_json_begin("[]");
	for (int i = 0; i < policy->patterns.length; i++)
		nc_json_add_string(patterns, NULL,
						   ((NcPattern *) policy->patterns.items[i])->source);
	for (int i = 0; i < policy->ncopies; i++)
	{
		bytes += nc_shape_bytes(policy->copies[i].filter.shape);
		loaded += policy->copies[i].loaded;
	}

	nc_json_add(json, "patterns", patterns->bytes);
	nc_json_add_string(json, "conditions", policy->conditions);
	nc_json_add_string(json, "detail", client->detail);
	nc_json_add_string(json, "language",
					   policy->language != NULL ? policy->language : "");
	nc_json_add_int(json, "bytes", (int64_t) bytes);
	nc_json_add_int(json, "missing", (int64_t) (bytes - loaded));
	nc_json_add_int(json, "remembered", client->taken.count);
	nc_reply = nc_buffer_finish(json);
	return 0;
}
