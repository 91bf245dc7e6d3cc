import { syncBuiltinESMExports } from 'node:module';
import timers from 'node:timers/promises';

/** Caches age by this clock, so a seed gives the same run on any machine. `run` gets a function that lets time pass. */
export async function onOwnClock(seed, run) {
  let now = 0;
  performance.now = () => (now += 5);
  const { setTimeout: sleep } = timers;
  timers.setTimeout = async (ms, value) => ((now += ms), value);
  syncBuiltinESMExports();
  try {
    return await run((ms) => (now += ms));
  } catch (error) {
    throw Object.assign(error, { message: `seed ${seed}: ${error.message}` });
  } finally {
    delete performance.now;
    timers.setTimeout = sleep;
    syncBuiltinESMExports();
    await timers.setImmediate();
  }
}
