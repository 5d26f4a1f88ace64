// The page and its API.

import { fileURLToPath } from 'node:url';
import express from 'express';
import { rateLimit } from 'express-rate-limit';
import { LRUCache } from 'lru-cache';
import { IN_USE, Unavailable } from './database.js';

/** @import { Database, Outcome, Verdict } from './database.js' */

class BadRequest extends Error {
  status = 400;
  expose = true;
}

/**
 * @param {Database} database
 * @param {{ checksPerMinute?: number, signUpsPerMinute?: number, takenCacheMs?: number }} [options]
 */
export function createApp(database, { checksPerMinute = 120, signUpsPerMinute = 20, takenCacheMs = 5000 } = {}) {
  // A stale "taken" costs someone a moment; a stale "available" is a false green tick, so it is never kept.
  /** @type {LRUCache<string, Verdict>} */
  const taken = new LRUCache({ max: 10_000, ttl: takenCacheMs });
  const smallJson = express.json({ limit: '1kb' });
  const app = express().disable('x-powered-by').disable('etag');

  app.use((_request, response, next) => {
    response.set({
      'Cache-Control': 'no-store',
      'Content-Security-Policy': "default-src 'self'; frame-ancestors 'none'",
      'X-Content-Type-Options': 'nosniff',
    });
    next();
  });

  app.get('/api/rules', perMinute(checksPerMinute), async (_request, response) => {
    response.json(await database.rules());
  });

  app.get('/api/check', perMinute(checksPerMinute), async (request, response) => {
    const name = requireName(request.query.name);
    const cached = taken.get(name);
    const verdict = cached ?? (await database.verdict(name, holderOf(request)));
    if (!cached && verdict.reason === 'taken') taken.set(name, verdict);
    // A suggestion says "available" too, so it is never kept either.
    response.json({ ...verdict, suggestions: await database.suggestions(verdict), cached: Boolean(cached) });
  });

  app.post('/api/hold', perMinute(signUpsPerMinute), smallJson, async (request, response) => {
    const name = requireName(request.body?.name);
    const holder = holderOf(request);
    if (!holder) throw new BadRequest('A hold needs the header Namecheck-Holder.');
    if (await database.hasHolders()) sendOutcome(response, await database.hold(name, holder));
    else response.status(501).json({ message: 'Holds need the function sign_up() of schema.sql.' });
  });

  app.post('/api/signup', perMinute(signUpsPerMinute), smallJson, async (request, response) => {
    sendOutcome(response, await database.signUp(requireName(request.body?.name), holderOf(request)));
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
 * @param {express.Response} response
 * @param {Outcome} outcome
 */
function sendOutcome(response, outcome) {
  const refusal = IN_USE.includes(outcome.reason ?? '') ? 409 : 400;
  response.status(outcome.reason ? refusal : 201).json(outcome);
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
    response.status(503).json({ message: 'The database is unavailable. Try again in a moment.' });
  } else if (error.expose) {
    response.status(error.status).json({ message: error.message });
  } else {
    console.error(error);
    response.status(500).json({ message: 'Something went wrong on the server.' });
  }
}
