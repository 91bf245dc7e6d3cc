import { setTimeout as sleep } from 'node:timers/promises';

/** Hosted services show a change only some seconds after they have taken it. */
export const SETTING_SHOWS_MS = 10_000;
export const KEY_SHOWS_MS = 45_000;

const FIRST_PAUSE_MS = 100;
const LONGEST_PAUSE_MS = 3000;

/** Resolves to whether it came to hold in time. */
export async function comesToHold(holds: () => Promise<boolean>, withinMs: number): Promise<boolean> {
  const deadline = performance.now() + withinMs;
  for (let pauseMs = FIRST_PAUSE_MS; !(await holds()); pauseMs = Math.min(2 * pauseMs, LONGEST_PAUSE_MS)) {
    if (performance.now() + pauseMs > deadline) return false;
    await sleep(pauseMs);
  }
  return true;
}
