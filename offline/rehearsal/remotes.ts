import type { RegisteredTier, TierApi, Trial } from '../../backends/contract/tiers.ts';
import type { AuditTargetApi, EventTargetApi, EventTargetFacts } from '../../backends/contract/events.ts';
import { notRehearsed, type Overlay } from './overlay.ts';

// Whether a remote takes a key or an object cannot be known without a write, so a rehearsal assumes that it does.

export const byName = <T extends { name: string }>(entries: T[]): [string, T][] =>
  entries.map((entry) => [entry.name, entry]);

export function rehearsedTiers(real: TierApi, overlay: Overlay): TierApi {
  return {
    trials: {
      find: (tier) => overlay.read<Trial>('trial', tier, () => real.trials.find(tier)),
      start: (tier, attempt) => overlay.write('trial', tier, { attempt, hasMoved: true, hasRule: true }),
      readsBack: () => Promise.resolve(true),
      clear: (tier) => overlay.write('trial', tier, undefined),
    },
    cannotWork: (tier) => real.cannotWork(tier),
    restMs: () => real.restMs(),
    whyNotMoved: (tier) => real.whyNotMoved(tier),
    whyNotRule: (rule) => real.whyNotRule(rule),
    sizes: notRehearsed,
    room: notRehearsed,
    rewriteRules: notRehearsed,
    list: async () => [
      ...(await overlay.list<RegisteredTier>('tier', async () => byName(await real.list(true)))).values(),
    ],
    add: (tier) => overlay.write('tier', tier.name, tier),
    setKeys: () => Promise.resolve(),
    verify: () => Promise.resolve(),
    remove: (name) => overlay.write('tier', name, undefined),
  };
}

export function rehearsedEventTargets(
  real: EventTargetApi,
  overlay: Overlay,
  running = 'event target',
): EventTargetApi {
  const { restarts } = real;
  const saved = restarts && !overlay.assumesRestarts ? `saved ${running}` : running;
  const keyOf = ({ type, name }: { type: string; name: string }): string => `${type} ${name}`;
  const list = (): Promise<Map<string, EventTargetFacts>> =>
    overlay.list(running, async () =>
      (await real.list(true)).map((target) => [keyOf(target), target] as [string, EventTargetFacts]),
    );
  return {
    list: async () => [...(await list()).values()],
    whyDown: async (target) => (overlay.written(saved).has(keyOf(target)) ? undefined : real.whyDown(target)),
    async write(change) {
      const { values, others = {} } = (await list()).get(keyOf(change)) ?? {};
      const facts = { ...change, enabled: true, isFixed: false, others, values: { ...values, ...change.values } };
      await overlay.write(saved, keyOf(change), facts);
    },
    remove: (target) => overlay.write(saved, keyOf(target), undefined),
    restarts: restarts && {
      uptimeMs: () => restarts.uptimeMs(),
      wasRemoved: (target) => overlay.isRemoved(saved, keyOf(target)),
      async restart() {
        for (const [key, target] of overlay.written(saved)) await overlay.write(running, key, target);
      },
    },
  };
}

export function rehearsedAuditTargets(real: AuditTargetApi, overlay: Overlay): AuditTargetApi {
  return { ...real, ...rehearsedEventTargets(real, overlay, 'audit target') };
}
