import assert from 'node:assert/strict';
import { execFile } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { beforeEach, test } from 'node:test';
import { promisify } from 'node:util';
import pg from 'pg';
import {
  PRIMARY_SOCKETS,
  STANDBY_SOCKETS,
  STEADY_MIRROR,
  createDatabase,
  createOldDatabase,
  runSql,
  serve,
  startRelay,
  until,
} from './support.js';

const { sql, url, reasonOf, whileLocked } = await createDatabase('api', ['maria', 'leaver']);

// A holder can sign up only once, so each test has new ones.
let ann;
let ben;
beforeEach(() => ([ann, ben] = [randomUUID(), randomUUID()]));

test('a check returns the fields of username_check, for the normalized name', async (t) => {
  const api = await serve(t, url(), STEADY_MIRROR);
  const { status, headers, body } = await api.check(' Quill.Otter ');
  assert.equal(status, 200);
  assert.equal(headers.get('cache-control'), 'no-store');
  assert.deepEqual(body, {
    name: 'quill.otter',
    available: true,
    reason: 'available',
    message: 'That name is available.',
    decided_by: 'mirror',
    suggestions: [],
  });
});

test('a taken name comes with suggestions that are available', async (t) => {
  const api = await serve(t, url());
  const { body } = await api.check('maria');
  assert.deepEqual([body.available, body.reason, body.decided_by], [false, 'taken', 'index']);
  assert(body.suggestions.length > 0);
  for (const name of body.suggestions) assert.equal((await api.check(name)).body.available, true, name);
});

test('a sign-up is refused with 400 for the reason that a check gives', async (t) => {
  const api = await serve(t, url());
  for (const [name, reason] of [
    ['', 'too_short'],
    ['a'.repeat(31), 'too_long'],
    ["x'); --", 'bad_character'],
    ['ali_علی', 'mixed_scripts'],
    ['b..ob', 'bad_separator'],
    ['ADmiN', 'reserved'],
    ['admin.eu', 'reserved'],
    ['adm1n', 'reserved'],
    ['big.sc4m', 'blocked'],
  ]) {
    const { body: advice } = await api.check(name);
    const { status, body } = await api.signUp(name);
    assert.equal(advice.reason, reason, name);
    assert.deepEqual([status, body.name, body.reason, body.message], [400, advice.name, reason, advice.message]);
  }
});

test("a name that the table's own limits refuse gives 400", async (t) => {
  const narrow = await createDatabase('narrow', []);
  await narrow.sql("ALTER TABLE users ALTER username TYPE varchar(8), ADD CHECK (username <> 'quux')");
  const api = await serve(t, narrow.url(), { mirror: false });
  for (const [name, reason] of [['ninechars', 'too_long'], ['quux', 'bad_format']]) {
    const { status, body } = await api.signUp(name);
    assert.deepEqual([status, body.reason], [400, reason]);
  }
});

test('of two sign-ups at once, one gets 201 and one 409 with suggestions', async (t) => {
  const api = await serve(t, url());
  const replies = await Promise.all([api.signUp('bob'), api.signUp(' Bob ')]);
  const [winner, loser] = replies.sort((a, b) => a.status - b.status);
  assert.deepEqual([winner.status, winner.body], [201, { name: 'bob', signed_up: true }]);
  assert.deepEqual([loser.status, loser.body.message], [409, 'That name is taken.']);
  assert.deepEqual(await sql("SELECT username FROM users WHERE lower(username) = 'bob'"), [{ username: 'bob' }]);
  assert.equal((await api.signUp(loser.body.suggestions[0])).status, 201);
});

test('a hold keeps a name from all but its holder, who can sign up with it', async (t) => {
  const api = await serve(t, url());
  const { status, body } = await api.hold(' Heron ', ann);
  assert.deepEqual([status, body], [201, { name: 'heron', held_seconds: 600 }]);
  const { body: own } = await api.check('heron', ann);
  assert(own.available && own.held_seconds > 0 && own.held_seconds <= 600);
  assert.equal((await api.check('heron', ben)).body.reason, 'held');
  for (const refused of [await api.hold('heron', ben), await api.signUp('heron', ben), await api.signUp('heron')]) {
    assert.deepEqual([refused.status, refused.body.reason, refused.body.suggestions.length], [409, 'held', 4]);
  }
  assert.equal((await api.signUp('heron', ann)).status, 201);
});

test('a repeated sign-up succeeds for its holder alone, at once or on another server', async (t) => {
  const [api, other] = [await serve(t, url()), await serve(t, url())];
  const replies = await Promise.all([api.signUp('echo', ann), api.signUp('echo', ann), other.signUp(' Echo', ann)]);
  for (const { status, body } of replies) assert.deepEqual([status, body], [201, { name: 'echo', signed_up: true }]);
  assert.equal((await sql("SELECT FROM users WHERE username = 'echo'")).length, 1);
  for (const [name, holder] of [['echo', ben], ['echo'], ['ech0', ben]]) {
    assert.equal((await api.signUp(name, holder)).status, 409, name);
  }
});

test('a holder gets one account, even for two names at once', async (t) => {
  const api = await serve(t, url());
  const replies = await Promise.all([api.signUp('castor', ann), api.signUp('pollux', ann)]);
  const { name, instead_of: other } = replies.find(({ body }) => body.instead_of).body;
  assert.deepEqual(replies.map(({ status, body }) => [status, body.name]), [[201, name], [201, name]]);
  assert.deepEqual((await api.hold(other, ann)).body, { name, signed_up: true, instead_of: other });
  assert.deepEqual([await reasonOf(name), await reasonOf(other)], ['taken', 'available']);
});

test('a check with "confirm" tells a holder, and nobody else, that the name is theirs', async (t) => {
  const api = await serve(t, url(), STEADY_MIRROR);
  const confirm = async (name, holder) =>
    (await api.call(`/api/check?confirm&name=${name}`, { headers: { 'Namecheck-Holder': holder } })).body;
  await api.signUp('owner.of', ann);
  assert.deepEqual(await confirm('Owner.of', ann), { name: 'owner.of', signed_up: true });
  for (const body of [await confirm('owner.of', ben), await confirm('maria', ann)]) assert.equal(body.signed_up, undefined);
});

test('a hold or a check that waits behind a table lock is cancelled in the database too', async (t) => {
  t.mock.method(console, 'error', () => {});
  const api = await serve(t, url(), { mirror: false });
  const waiting = await whileLocked('ACCESS EXCLUSIVE', async () => {
    for (const { status, body } of await Promise.all([api.hold('queuer', ann), api.check('maria')])) {
      assert.deepEqual([status, body.saved], [503, false]);
    }
  });
  assert.deepEqual([waiting, await reasonOf('queuer')], [0, 'available']);
});

for (const version of ['1.0', '1.1']) {
  test(`1.0's schema on the extension ${version} takes checks and sign-ups, and no holds`, async (t) => {
    const { url: oldUrl } = await createOldDatabase(`old_${version.at(-1)}`, version);
    const log = t.mock.method(console, 'error', () => {});
    const api = await serve(t, oldUrl(), { awaitMirror: false });
    await until(() => log.mock.calls.some((call) => /mirror leaves checks to the database/.test(call.arguments[0])));
    assert.equal((await api.check('Bob', ann)).body.decided_by, 'filter');
    assert.equal((await api.hold('bob', ann)).status, 501);
    assert.equal((await api.signUp('Bob', ann)).status, 201);
    const { body } = await api.check('bob', ben);
    assert.deepEqual([body.reason, body.suggestions.length], ['taken', 4]);
    assert.deepEqual([(await api.signUp('bob', ben)).status, (await api.signUp('admin', ben)).status], [409, 400]);
  });
}

test('a NUL byte, or any other malformed request, gives 400 and a message', async (t) => {
  const api = await serve(t, url());
  const replies = await Promise.all([
    ...['?name=a%00b', '', '?name=a&name=b', '?name[a]=b'].map((query) => api.call(`/api/check${query}`)),
    ...['a\0b', 'abc\ud800', 7, null, ['bob']].flatMap((name) => [api.signUp(name), api.hold(name, ann)]),
    ...['', 'short', 'a secret with spaces'].flatMap((holder) => [api.check('bob', holder), api.signUp('bob', holder)]),
    api.hold('bob'),
    ...['', '{"name":', '[]', 'null'].map((body) => api.post('/api/signup', body)),
    api.call('/api/signup', { method: 'POST', body: 'name=bob' }),
  ]);
  for (const [i, { status, body }] of replies.entries()) {
    assert.deepEqual([status, Object.keys(body)], [400, ['message']], `request ${i}`);
  }
});

test('a large body gives 413', async (t) => {
  const api = await serve(t, url());
  assert.equal((await api.signUp('a'.repeat(2000))).status, 413);
});

test('checks and sign-ups have separate rate limits', async (t) => {
  const api = await serve(t, url(), { checksPerMinute: 2, signUpsPerMinute: 1 });
  const statuses = [];
  for (const call of [api.check, api.check, api.check, api.signUp, api.signUp]) {
    statuses.push((await call('maria')).status);
  }
  assert.deepEqual(statuses, [200, 200, 429, 409, 429]);
});

test("the mirror learns of another server's sign-up", async (t) => {
  const [api, other] = [await serve(t, url()), await serve(t, url())];
  await until(async () => (await api.check('wren')).body.decided_by === 'mirror');
  await other.signUp('wren');
  await until(async () => (await api.check('wren')).body.reason === 'taken');
  await until(async () => (await api.check('wagtail')).body.decided_by === 'mirror');
});

test("a server knows of its own holds before its mirror's next poll", async (t) => {
  const api = await serve(t, url(), STEADY_MIRROR);
  await api.hold('Swift', ann);
  const replies = await Promise.all(['swift', 'plover'].map((name) => api.check(name, ben)));
  assert.deepEqual(replies.map(({ body }) => body.decided_by), ['held', 'mirror']);
});

test('the mirror answers with no query', async (t) => {
  const api = await serve(t, url(), STEADY_MIRROR);
  await api.check('quillfox', ann);
  const query = t.mock.method(pg.Pool.prototype, 'query');
  for (const name of ['QuillFox', 'علي', 'john smith']) assert.equal((await api.check(name, ann)).body.decided_by, 'mirror');
  assert.equal(query.mock.callCount(), 0);
  await api.check('maria', ann);
  assert(query.mock.callCount() > 0);
});

test('a taken name is remembered until it is freed', async (t) => {
  const api = await serve(t, url());
  await until(async () => (await api.check('leaver')).body.decided_by === 'cache');
  await sql("DELETE FROM users WHERE username = 'leaver'");
  await until(async () => (await api.check('leaver')).body.available);
});

test('checks go to the replica and sign-ups to the primary', async (t) => {
  const api = await serve(t, url(), { replicaUrl: url(STANDBY_SOCKETS), awaitMirror: false });
  const onStandby = (text) => runSql(STANDBY_SOCKETS, 'postgres', text);
  await until(async () => (await api.check('latecomer')).body.decided_by === 'mirror');

  await onStandby('SELECT pg_wal_replay_pause()');
  await until(async () => (await onStandby('SELECT pg_get_wal_replay_pause_state() AS state'))[0].state === 'paused');
  await sql("INSERT INTO users (username) VALUES ('latecomer')");
  assert.equal((await api.check(' Latecomer')).body.reason, 'available');
  assert.equal((await api.signUp('latecomer')).status, 409);
  assert.equal((await api.signUp('latercomer')).status, 201);

  await onStandby('SELECT pg_wal_replay_resume()');
  await until(async () => (await api.check('latecomer')).body.reason === 'taken');
});

test('a lost database gives 503, and the server recovers', async (t) => {
  const relay = await startRelay(t);
  const api = await serve(t, url(relay.folder));
  assert.equal((await api.check('phoenix')).status, 200);

  relay.cut();
  await until(async () => (await api.check('phoenix')).body.decided_by !== 'mirror');
  for (const { status, body } of [await api.check('phoenix'), await api.signUp('phoenix')]) {
    assert.deepEqual([status, body], [503, { message: 'The database is unavailable. Try again in a moment.', saved: false }]);
  }

  await relay.open();
  assert.equal((await api.check('phoenix')).body.available, true);
  await until(async () => (await api.check('phoenix')).body.decided_by === 'mirror');
  assert.equal((await api.signUp('phoenix')).status, 201);
});

test('a database that goes silent gives 503, and the server recovers', async (t) => {
  const relay = await startRelay(t);
  const api = await serve(t, url(relay.folder), { mirror: false });
  assert.equal((await api.check('patient')).status, 200);
  relay.stall();
  assert.equal((await api.check('patient')).status, 503);
  assert.equal((await api.check('patient')).status, 200);
});

test('a wrong setting stops the server with a message that names it', async () => {
  for (const [env, stderr] of [
    [{}, /Set DATABASE_URL/],
    [{ DATABASE_URL: url(), PORT: 'eighty' }, /PORT must be a whole number/],
    [{ DATABASE_URL: `postgresql://signup@/postgres?host=${PRIMARY_SOCKETS}`, PORT: '0' }, /schema\.sql/],
  ]) {
    await assert.rejects(promisify(execFile)(process.execPath, ['server/main.js'], { env }), { code: 1, stderr });
  }
});
