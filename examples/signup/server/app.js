// The page and its API.

import { fileURLToPath } from 'node:url';
import express from 'express';
import { rateLimit } from 'express-rate-limit';
import { Unavailable } from './database.js';

/** @import { Database, Reply, Visitor } from './database.js' */

/** The reasons that come of somebody else having the name, or one like it. */
const IN_USE = ['taken', 'held', 'too_similar'];

class BadRequest extends Error {
  status = 400;
  expose = true;
}

/**
 * @param {Database} database
 * @param {{ checksPerMinute?: number, signUpsPerMinute?: number }} [options]
 */
export function createApp(database, { checksPerMinute = 120, signUpsPerMinute = 20 } = {}) {
  const smallJson = express.json({ limit: '1kb' });
  const app = express().disable('x-powered-by').disable('etag');

  /**
   * Says who sent a request. The holder is ignored if the database cannot use one.
   * @param {express.Request} request
   * @returns {Promise<Visitor>}
   */
  async function visitorOf(request) {
    const holder = holderOf(request);
    const language = request.get('Accept-Language');
    return holder && (await database.hasHolders()) ? { holder, language } : { language };
  }

  app.use((_request, response, next) => {
    response.set({
      'Content-Security-Policy': "default-src 'self'; frame-ancestors 'none'",
      'X-Content-Type-Options': 'nosniff',
    });
    next();
  });

  app.use('/api', (_request, response, next) => {
    response.set('Cache-Control', 'no-store');
    next();
  });

  app.get('/api/rules', perMinute(checksPerMinute), async (_request, response) => {
    response.json(await database.rules());
  });

  app.get('/api/check', perMinute(checksPerMinute), async (request, response) => {
    const name = requireName(request.query.name);
    const visitor = await visitorOf(request);
    const account = 'confirm' in request.query ? await database.confirm(name, visitor) : null;
    response.json(account ?? (await database.check(name, visitor)));
  });

  app.post('/api/hold', perMinute(signUpsPerMinute), smallJson, async (request, response) => {
    const name = requireName(request.body?.name);
    if (!holderOf(request)) throw new BadRequest('A hold needs the header Namecheck-Holder.');
    const { holder, language } = await visitorOf(request);
    if (holder) sendOutcome(response, await database.hold(name, { holder, language }));
    else response.status(501).json({ message: 'Holds need the function sign_up() of schema.sql.' });
  });

  app.post('/api/signup', perMinute(signUpsPerMinute), smallJson, async (request, response) => {
    const name = requireName(request.body?.name);
    sendOutcome(response, await database.signUp(name, await visitorOf(request)));
  });

  app.use(express.static(fileURLToPath(new URL('../public', import.meta.url))));
  app.use(sendError);
  return app;
}

/**
 * Checks and sign-ups both tell who has an account, so each address gets only so many.
 * @param {number} limit
 */
function perMinute(limit) {
  return rateLimit({ windowMs: 60_000, limit, message: { message: 'Too many requests. Try again in a minute.' } });
}

/**
 * @param {unknown} name
 * @returns {string}
 */
function requireName(name) {
  if (typeof name !== 'string') throw new BadRequest('Give one "name", as text.');
  // PostgreSQL's text can hold neither.
  if (/[\0\p{Surrogate}]/u.test(name)) throw new BadRequest('A name cannot contain NUL or an unpaired surrogate.');
  return name;
}

/**
 * The visitor's secret, if the request has one. It is in a header, since addresses end up in logs.
 * @param {express.Request} request
 */
function holderOf(request) {
  const holder = request.get('Namecheck-Holder');
  if (holder === undefined || /^[\w-]{16,200}$/.test(holder)) return holder;
  throw new BadRequest('Namecheck-Holder must be 16 to 200 random letters, digits, "_" or "-".');
}

/**
 * Answers a hold or a sign-up.
 * @param {express.Response} response
 * @param {Reply} reply
 */
function sendOutcome(response, reply) {
  const refusal = IN_USE.includes(reply.reason ?? '') ? 409 : 400;
  response.status(reply.reason ? refusal : 201).json(reply);
}

/**
 * @param {Error & { expose?: boolean, status: number }} error
 * @param {express.Request} _request
 * @param {express.Response} response
 * @param {express.NextFunction} next
 */
function sendError(error, _request, response, next) {
  if (response.headersSent) {
    next(error);
  } else if (error instanceof Unavailable) {
    console.error(error.message);
    const saved = error.inDoubt ? undefined : false;
    response.status(503).json({ message: 'The database is unavailable. Try again in a moment.', saved });
  } else if (error.expose) {
    response.status(error.status).json({ message: error.message });
  } else {
    console.error(error);
    response.status(500).json({ message: 'Something went wrong on the server.' });
  }
}
