import { setMaxListeners } from 'node:events';
import { setFlagsFromString } from 'node:v8';
import { pino, type Logger } from 'pino';
import { withSourceNames } from '../bundle/source-names.ts';
import { UserError } from '../../failures/user-error.ts';

export interface ListenerOptions {
  port: number;
  bindAddress?: string;
  logLevel: string;
  tlsServerCertsDir?: string;
}

const SHUTDOWN_DEADLINE_MS = 20_000;

/** By default V8 lets the heap grow to several times what is in use, which a pod's limit does not allow for. */
export function keepHeapSmall(): void {
  setFlagsFromString('--heap-growing-percent=10');
  setFlagsFromString('--optimize-for-size');
}

export function jsonLogger(level: string): Logger {
  return pino({
    level,
    base: undefined,
    timestamp: pino.stdTimeFunctions.isoTime,
    formatters: { level: (label) => ({ level: label }) },
    hooks: { streamWrite: withSourceNames },
  });
}

/** Aborts on SIGTERM or SIGINT. If work is still running after the deadline, the process ends without it. */
export function shutdownSignal(): AbortSignal {
  const controller = new AbortController();
  // Every watch of the worker listens to it.
  setMaxListeners(0, controller.signal);
  for (const name of ['SIGTERM', 'SIGINT'] as const) {
    process.once(name, () => {
      controller.abort();
      setTimeout(() => process.exit(0), SHUTDOWN_DEADLINE_MS).unref();
    });
  }
  return controller.signal;
}

export function aborted(signal: AbortSignal): Promise<void> {
  return new Promise((resolve) => (signal.aborted ? resolve() : signal.addEventListener('abort', () => resolve())));
}

/** Binds the given address, or else every address: `::`, and `0.0.0.0` where there is no IPv6. */
export async function listen(
  { bindAddress, port }: ListenerOptions,
  log: Logger,
  bind: (host: string) => Promise<number>,
): Promise<void> {
  const hosts = bindAddress ? [bindAddress.replace(/^\[(.*)\]$/, '$1')] : ['::', '0.0.0.0'];
  for (const host of hosts) {
    try {
      return log.info({ host, port: await bind(host) }, 'listening');
    } catch (error) {
      // gRPC gives the system's error code only in its message.
      const { message } = error as Error;
      if (host === hosts.at(-1) || message.includes('EADDRINUSE'))
        throw new UserError(`cannot listen on ${host} port ${port}: ${message}`);
    }
  }
}
