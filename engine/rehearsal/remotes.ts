import type { RegisteredTier, TierApi, Trial } from '../../backends/backend.ts';
import type { EventTargetApi, EventTargetFacts } from '../../backends/events.ts';
import { notRehearsed, type Notebook } from './notebook.ts';

// Whether a remote takes a key or an object cannot be known without a write, so each is taken to.

const byName = <T extends { name: string }>(entries: T[]): [string, T][] => entries.map((entry) => [entry.name, entry]);

export function rehearsedTiers(real: TierApi, notes: Notebook): TierApi {
  return {
    trials: {
      find: (tier) => notes.read<Trial>('trial', tier, () => real.trials.find(tier)),
      start: (tier, attempt) => notes.write('trial', tier, { attempt, hasMoved: true, hasRule: true }),
      readsBack: () => Promise.resolve(true),
      clear: (tier) => notes.write('trial', tier, undefined),
    },
    cannotWork: (tier) => real.cannotWork(tier),
    restMs: () => real.restMs(),
    whyNotMoved: (tier) => real.whyNotMoved(tier),
    sizes: notRehearsed,
    list: async () => [
      ...(await notes.list<RegisteredTier>('tier', async () => byName(await real.list(true)))).values(),
    ],
    add: (tier) => notes.write('tier', tier.name, tier),
    setKeys: () => Promise.resolve(),
    verify: () => Promise.resolve(),
    remove: (name) => notes.write('tier', name, undefined),
  };
}

export function rehearsedEventTargets(real: EventTargetApi, notes: Notebook): EventTargetApi {
  const { restarts } = real;
  const [running, saved] = ['event target', restarts ? 'saved event target' : 'event target'];
  const keyOf = ({ type, name }: { type: string; name: string }): string => `${type} ${name}`;
  const list = (): Promise<Map<string, EventTargetFacts>> =>
    notes.list(running, async () =>
      (await real.list(true)).map((target) => [keyOf(target), target] as [string, EventTargetFacts]),
    );
  return {
    list: async () => [...(await list()).values()],
    whyDown: async (target) => (notes.written(saved).has(keyOf(target)) ? undefined : real.whyDown(target)),
    async write(change) {
      const { values, others = {} } = (await list()).get(keyOf(change)) ?? {};
      const facts = { ...change, enabled: true, isFixed: false, others, values: { ...values, ...change.values } };
      await notes.write(saved, keyOf(change), facts);
    },
    remove: (target) => notes.write(saved, keyOf(target), undefined),
    restarts: restarts && {
      uptimeMs: () => restarts.uptimeMs(),
      wasRemoved: (target) => notes.written(saved).has(keyOf(target)) && !notes.written(saved).get(keyOf(target)),
      async restart() {
        for (const [key, target] of notes.written(saved)) await notes.write(running, key, target);
      },
    },
  };
}
