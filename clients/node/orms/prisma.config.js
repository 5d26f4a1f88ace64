// For Prisma 6. Chooses the WebAssembly schema engine, which is in its npm package. The native one would be a download.
// The rest of this file works round that engine's faults in Prisma 6.19. None has to do with the extension.

import { PrismaPg } from '@prisma/adapter-pg';
import pg from 'pg';
import { defineConfig } from 'prisma/config';

// That engine reads the catalogs through the adapter, which knows neither "char", name nor name[]. So they pass for text.
const AS_TEXT = { 18: 25, 19: 25, 1003: 1009 };
const { addFields } = pg.Result.prototype;
pg.Result.prototype.addFields = function (fields) {
  for (const field of fields) field.dataTypeID = AS_TEXT[field.dataTypeID] ?? field.dataTypeID;
  addFields.call(this, fields);
};

// The engine never cancels its timeouts, which would keep each command from ending for up to a minute.
const { setTimeout } = globalThis;
globalThis.setTimeout = (...args) => (args[1] >= 10_000 ? setTimeout(...args).unref() : setTimeout(...args));

// The adapter can swap the database for a shadow one only if it is given apart from the address. It drops
// the shadow before closing its connections, so none is kept.
function settings() {
  const { user, host, database } = new pg.Client(process.env.DATABASE_URL);
  return { user, host, database, maxUses: 1 };
}

export default defineConfig({
  experimental: { adapter: true },
  engine: 'js',
  schema: `${process.cwd()}/prisma6/schema.prisma`,
  migrations: { path: `${process.cwd()}/prisma/migrations` },
  adapter: async () => new PrismaPg(settings()),
});
