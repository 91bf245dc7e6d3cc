import { setTimeout as sleep } from 'node:timers/promises';
import { unexpectedReply } from '../../failures/classify.ts';
import { element, elements } from '../../s3-documents/xml.ts';
import type { JsonObject } from '../../schemas/values/json.ts';
import type { Uptime } from '../contract/sign-in.ts';

const RESTART_WAIT_MS = 60_000;
const POLL_MS = 250;

/** From the reply to `info`, which RustFS wraps in another object. */
export function uptimeIn(reply: JsonObject): Uptime {
  const servers = elements('servers' in reply ? reply : element(reply, 'info'), 'servers');
  const uptimes = servers.filter(({ state }) => state !== 'offline').map(({ uptime = 0 }) => Number(uptime) * 1000);
  if (uptimes.length === 0) throw unexpectedReply('read uptime');
  return { longestMs: Math.max(...uptimes), shortestMs: Math.min(...uptimes), servers: servers.length };
}

/** Asks for a restart, and resolves to whether every server has started anew and `isUp` within a minute. */
export async function restarted(
  ask: () => Promise<unknown>,
  uptime: () => Promise<Uptime>,
  isUp: () => Promise<unknown>,
): Promise<boolean> {
  const askedAt = performance.now();
  await ask();
  const isBack = async (): Promise<boolean> =>
    (await uptime()).longestMs < performance.now() - askedAt && Boolean(await isUp());
  while (performance.now() - askedAt < RESTART_WAIT_MS) {
    await sleep(POLL_MS);
    if (await isBack().catch(() => false)) return true;
  }
  return false;
}
