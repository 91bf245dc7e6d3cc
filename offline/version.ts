import { createRequire } from 'node:module';

export const { version: VERSION } = createRequire(import.meta.url)('tenantry/package.json') as { version: string };
