/*
 * presets.c
 *		The presets "handle" and "subdomain".
 *
 * Never change a released preset, or a group of names that it uses: applying
 * the same document after an upgrade must give the same policy.  To improve a
 * preset, add a new edition of it with new groups, and raise NC_POLICY_VERSION.
 *
 * Names are case-folded ASCII.  Some are shorter than the preset's rules allow,
 * for the sites that lower min_length.
 */
#include "core/document.h"

/*
 * The people who run a site, or could claim to.  No entry is a common first
 * name, and no wildcard matches one.
 */
static const char roles[] =
	"admin* sysadmin siteadmin superadmin superuser root sysop operator owner "
	"moderator moderators moderation mod mods staff team official system "
	"service support helpdesk help customercare customerservice "
	"customersupport techsupport billing payments legal compliance privacy "
	"safety verification verified";

/*
 * The mailboxes of RFC 2142, the mailboxes at which certificate authorities
 * confirm a domain, and the mailboxes from which a site sends mail.
 */
static const char mailboxes[] =
	"abuse ftp hostmaster info marketing news noc postmaster sales security "
	"usenet uucp webmaster www ssladmin sslwebmaster bounce bounces contact "
	"daemon mail mailer-daemon nobody noreply* no-reply* donotreply "
	"do-not-reply notifications newsletter spam phishing";

/* What a program prints for a missing name, or takes for a constant. */
static const char placeholders[] =
	"anonymous guest unknown deleted default example test null none undefined "
	"true false localhost";

/* Where people expect to type a password or to pay. */
static const char entrances[] =
	"account accounts auth login log-in logout log-out signin sign-in signout "
	"sign-out signup sign-up register registration oauth oauth2 openid saml "
	"sso password reset verify confirm checkout payment settings dashboard";

/* A site's usual parts, whether as paths or as hosts. */
static const char sections[] =
	"about api app apps assets blog careers cdn community developer "
	"developers docs download downloads faq feed feedback files forum forums "
	"graphql images jobs media partners press pricing search shop static "
	"status store terms upload uploads webhooks wiki";

/*
 * Further spellings for rules that allow dots and underscores, and the words
 * with which a chat message addresses a whole group.
 */
static const char handle_roles[] =
	"no.reply* no_reply* do.not.reply do_not_reply mailer_daemon log_in "
	"log_out sign_in sign_out sign_up all channel everyone here";

/* Routes that share the top level with profiles, as in example.com/maria. */
static const char routes[] =
	"about-us activate analytics archive callback cart categories changelog "
	"contact-us cookies copyright create css delete discover dmca edit embed "
	"error events explore export favorites followers following fonts "
	"forgot-password groups guidelines health healthz home img import imprint "
	"inbox index invite invites join js me messages metrics my new orders "
	"organizations orgs pages plans popular posts preferences privacy-policy "
	"profile profiles public report reset-password rss session sessions share "
	"sitemap subscribe tags teams terms-of-service topics tos trending "
	"unsubscribe update user username users v1 v2 v3 welcome 400 401 403 404 "
	"500 502 503";

/* Files that browsers, crawlers and other services fetch from a site's root. */
static const char files[] =
	"ads.txt app-ads.txt apple-app-site-association apple-touch-icon.png "
	"atom.xml browserconfig.xml cgi-bin clientaccesspolicy.xml "
	"crossdomain.xml favicon.ico favicon.png favicon.svg feed.xml humans.txt "
	"index.htm index.html index.php keybase.txt llms.txt manifest.json "
	"manifest.webmanifest opensearch.xml robots.txt rss.xml security.txt "
	"service-worker.js site.webmanifest sitemap.xml sitemap_index.xml sw.js "
	"well-known wpad.dat";

/*
 * Hosts that client software looks up automatically, and then trusts with its
 * traffic, passwords or keys.
 */
static const char discovery[] =
	"autoconfig autodiscover enterpriseenrollment enterpriseregistration "
	"isatap lyncdiscover msoid mta-sts openpgpkey sip wpad";

/* Hosts that a site is likely to need for itself. */
static const char hosts[] =
	"beta broadcasthost console cpanel demo dev dns dns1 dns2 email gateway "
	"git id imap img internal intranet ldap local localdomain m mail1 mail2 "
	"metrics mobile mx mx1 mx2 my ns ns1 ns2 ns3 ns4 ntp origin pop pop3 "
	"portal preview prod production proxy sandbox secure sftp smtp ssh ssl "
	"stage staging vpn web webmail whois ww1 ww2 www1 www2 www3 wwww";

/*
 * The rules of "subdomain" allow only DNS labels.  Two separators cannot be
 * adjacent, which excludes "xn--" and every other label with hyphens in its
 * third and fourth positions.  The pattern repeats these conditions, so that
 * they still hold when "languages" or the document widens the rules.
 */
const NcPreset nc_presets[] = {
	{"handle", 1,
	 (const char *const[]){roles, mailboxes, placeholders, entrances, sections,
						   handle_roles, routes, files, NULL},
	 .settings = {"3", "30", "a-z0-9", "._-"}},
	{"subdomain", 1,
	 (const char *const[]){roles, mailboxes, placeholders, entrances, sections,
						   discovery, hosts, NULL},
	 .settings = {"3", "63", "a-z0-9", "-",
				  [NC_SET_PATTERN] =
					  "(?!..--)[a-z0-9](?:[a-z0-9-]{0,61}[a-z0-9])?"}},
};

const int nc_preset_count = NC_LENGTHOF(nc_presets);

/* Returns the set of a preset's reserved names.  "preset" may be NULL. */
NcVector
nc_set_of_preset(const NcPreset *preset)
{
	NcVector names = {0};

	for (int i = 0; preset != NULL && preset->reserved[i] != NULL; i++)
	{
		for (const char *rest = preset->reserved[i]; *rest != '\0';)
		{
			NcName name = {rest, (int) strcspn(rest, " ")};

			nc_vector_append(&names, nc_entry_of(name));
			rest += name.length + strspn(rest + name.length, " ");
		}
	}
	return nc_set_sorted(names);
}
