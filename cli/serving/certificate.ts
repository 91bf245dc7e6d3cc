import { readFileSync } from 'node:fs';
import type { Server } from 'node:https';
import { join } from 'node:path';
import type { FastifyInstance } from 'fastify';
import type { Logger } from 'pino';
import { UserError } from '../../failures/user-error.ts';

const CERTIFICATE_RELOAD_MS = 60_000;

export function readCertificate(folder: string): { key: Buffer; cert: Buffer } {
  try {
    return { key: readFileSync(join(folder, 'tls.key')), cert: readFileSync(join(folder, 'tls.crt')) };
  } catch (error) {
    throw new UserError(`--tls-server-certs-dir must hold tls.crt and tls.key: ${(error as Error).message}`);
  }
}

export function keepCertificateCurrent(app: FastifyInstance, folder: string, log: Logger): void {
  const reload = (): void => {
    try {
      (app.server as Server).setSecureContext(readCertificate(folder));
    } catch (error) {
      log.warn(`keeping the old certificate: ${(error as Error).message}`);
    }
  };
  setInterval(reload, CERTIFICATE_RELOAD_MS).unref();
}
