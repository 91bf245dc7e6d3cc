import { Type, type Static } from '@sinclair/typebox';
import { described, flag, list, object, oneOf, optional, text, textMap } from './validation/builders.ts';
import type { Reason } from './reasons/reasons.ts';
import { sharedStoreRef } from './fields.ts';

export const Phase = oneOf('Pending is retried soon. Failed waits for a change.', ['Pending', 'Ready', 'Failed']);
export type Phase = Static<typeof Phase>;

export const Condition = object('One aspect of the state.', {
  type: text('The aspect.'),
  status: oneOf('Whether it holds.', ['True', 'False', 'Unknown']),
  reason: text('Why, in one word.'),
  message: optional(text('Why, for people.')),
  lastTransitionTime: optional(text('When status last changed.')),
  observedGeneration: optional(Type.Integer({ description: 'The generation that this describes.' })),
});
export type Condition = Static<typeof Condition>;

const Fixer = oneOf('Who else must end it: the platform team, or the team that owns a Bucket.', [
  'PlatformTeam',
  'AnotherTeam',
]);
export type Fixer = Static<typeof Fixer>;

const Cause = object('Why, for programs. It has only what the reason does not tell.', {
  fixBy: optional(Fixer),
  isOfStore: optional(flag('The store cannot be used, and its own status says why.')),
  path: optional(text('The field at fault, such as spec.grants[0].')),
  part: optional(text('What could not be written, such as lifecycle.')),
  missing: optional(text('The name of the Secret or ConfigMap that does not exist.')),
});
export type Cause = Static<typeof Cause>;

export const summaryFields = {
  phase: optional(Phase),
  reason: optional(text('Why, in one word.')),
  message: optional(text('Why, for people.')),
  cause: optional(Cause),
  observedGeneration: optional(Type.Integer({ description: 'The generation that this status describes.' })),
  conditions: optional(list('Ready, with Reconciling while Pending and Stalled while Failed.', Condition, 16)),
};

export const workerStatusFields = {
  ...summaryFields,
  inputs: optional(textMap('The resourceVersion of each Secret and ConfigMap that was read; empty if it was missing.')),
};

const AMOUNTS = { type: 'object', additionalProperties: { type: 'integer', format: 'int64' } };

export const itemStatusFields = {
  ...workerStatusFields,
  owned: optional(flag('The thing on the server is ours.')),
  serverId: optional(text('The server that this status is about. On any other, it proves nothing.')),
  managed: optional(
    list('Settings that were applied, and are undone if they leave the spec.', text('A setting.'), 200),
  ),
  allotted: optional(
    Type.Unsafe<Record<string, number>>({
      description: "What it counts for against the store's limits. -1 is unbounded.",
      ...AMOUNTS,
    }),
  ),
  allottedBy: optional(text('The store whose limits those are.')),
  allottedElsewhere: optional(
    Type.Unsafe<Record<string, Record<string, number>>>({
      description: 'The same for each store that it has left, where its bucket and keys still are.',
      type: 'object',
      additionalProperties: AMOUNTS,
    }),
  ),
  nextStoreRef: optional(
    described('The one other store that storeRef may be changed to. A handover sets it.', sharedStoreRef),
  ),
  dropped: optional(textMap('For each setting that the server did not keep, a digest of the attempt.')),
};

/** While its status has none of these, an item has nothing of its store's, and may name another. */
export const BINDING_FIELDS = ['owned', 'managed', 'serverId', 'allotted'] as const;

export const ItemStatus = object('What the worker saw and did.', itemStatusFields);
export type ItemStatus = Static<typeof ItemStatus>;

export const claimsSomething = ({ owned, managed }: ItemStatus): boolean => owned === true || managed !== undefined;

export interface Verdict {
  phase: Phase;
  reason: string;
  message: string;
  cause?: Cause;
}

export function verdict(phase: Phase, reason: Reason, message: string): Verdict {
  return { phase, reason, message };
}

export function condition(type: string, holds: boolean, reason: string, message = ''): Condition {
  return { type, status: holds ? 'True' : 'False', reason, ...(message ? { message } : {}) };
}

export const NO_CLUSTER_ID = condition(
  'Reclaimable',
  false,
  'NoClusterId',
  'CLUSTER_ID is not set, so nothing is marked or reclaimed',
);

export interface Summary extends Verdict {
  observedGeneration: number;
  conditions: Condition[];
}

/** The status fields of every kind. Times are kept while a condition holds, so equal input gives equal output. */
export function summarize(
  { phase, reason, message, cause }: Verdict,
  extra: Condition[],
  previous: Condition[] | undefined,
  observedGeneration: number,
  now: Date,
): Summary {
  const all = [condition('Ready', phase === 'Ready', reason, message)];
  if (phase !== 'Ready') all.push(condition(phase === 'Pending' ? 'Reconciling' : 'Stalled', true, reason, message));
  const conditions = [...all, ...extra].map((next) => {
    const same = previous?.find(({ type, status }) => type === next.type && status === next.status);
    const lastTransitionTime = same?.lastTransitionTime ?? `${now.toISOString().slice(0, 19)}Z`;
    return { ...next, lastTransitionTime, observedGeneration };
  });
  return { phase, reason, message, ...(cause && { cause }), observedGeneration, conditions };
}
